/* Frees what it must not: bad_free WAY. The allocator aborts. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

enum { NAME_BYTES = 100, LARGE_BYTES = 4000, OTHER_CALLS = 60000 };

static void *volatile freed;
static void *volatile kept;

APART void make_name(size_t size)
{
    freed = malloc(size); /* the allocation */
    kept = malloc(size);  /* so that the block does not merge with the heap's top */
}

APART void close_file(void)
{
    free(freed); /* the first free */
}

APART void clean_up(size_t offset)
{
    free((char *)freed + offset); /* NOLINT(clang-analyzer-unix.Malloc): the fatal free */
}

APART void grow(void)
{
    kept = realloc((char *)freed + 1, NAME_BYTES); /* NOLINT: the fatal realloc */
}

static void report_crash(int number)
{
    free(malloc(LARGE_BYTES)); /* NOLINT: as handlers do that print a backtrace */
    signal(number, SIG_DFL);
}

static void free_twice(void)
{
    make_name(NAME_BYTES);
    close_file();
    for (int i = 0; i < OTHER_CALLS; i++)
        free(malloc(1));
    clean_up(0);
}

int main(int argc, char **argv)
{
    static char global[NAME_BYTES];
    const char *way = argc > 1 ? argv[1] : "";
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (strcmp(way, "handled") == 0)
        signal(SIGABRT, report_crash);
    if (strcmp(way, "in-child") == 0 && fork() != 0)
        return wait(NULL) < 0;

    make_name(LARGE_BYTES);
    if (strcmp(way, "interior") == 0) {
        clean_up(1);
    } else if (strcmp(way, "realloc") == 0) {
        grow();
    } else if (strcmp(way, "global") == 0) {
        freed = global;
        clean_up(1);
    } else if (strcmp(way, "innocent") == 0) {
        close_file();
        abort();
    }
    free_twice();
    return 0;
}
