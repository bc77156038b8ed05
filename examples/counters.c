/* Shows a running program's counters on one line: counters PID */
#include <inttypes.h>
#include <libtrace/cursor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 6 };
static char *names[MOST];
static int64_t values[MOST];

static void remember(const struct libtrace_cursor_counter *counter, void *data)
{
    (void)data;
    int i = 0;
    while (i < MOST && names[i] && strcmp(names[i], counter->name) != 0)
        i++;
    if (i < MOST) {
        names[i] = names[i] ? names[i] : strdup(counter->name);
        values[i] = counter->value;
    }
}

int main(int argc, char **argv)
{
    int pid = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    struct libtrace_cursor *cursor = pid ? libtrace_cursor_open_pid(pid) : NULL;
    if (!cursor) {
        fprintf(stderr, "%s\n", pid ? libtrace_cursor_error() : "usage: counters PID");
        return 2;
    }
    libtrace_cursor_on_counter(cursor, remember, NULL);
    for (; !libtrace_cursor_ended(cursor); usleep(50000)) {
        libtrace_cursor_wait(cursor, -1);
        libtrace_cursor_poll(cursor, 0);
        printf("\r\033[K");
        for (int i = 0; i < MOST && names[i]; i++)
            printf("%s=%" PRId64 " ", names[i], values[i]);
        fflush(stdout);
    }
    putchar('\n');
    libtrace_cursor_close(cursor);
}
