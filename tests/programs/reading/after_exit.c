/* Allocates long after its exit handlers have run, while the C library flushes its streams. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_US = 300000, EARLY_SIZE = 1001, LATE_SIZE = 1002 };

static void *volatile kept;

static ssize_t write_slowly(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    (void)bytes;
    usleep(PAUSE_US);
    kept = malloc(LATE_SIZE);
    return (ssize_t)size;
}

int main(void)
{
    static FILE *stream;
    stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly});
    kept = malloc(EARLY_SIZE);
    return !stream || fputs("unflushed", stream) == EOF;
}
