/* recycler WORKERS [crash] [wait]: forks workers one after another, each of which ends cleanly
 * holding 1 MiB. With "crash", a worker before them is killed holding 200 MiB, and its pid is
 * printed. With "wait", a last worker stays, holding 2 MiB under a title of its own; "ready" and
 * its pid are printed, and all ends with the input. */
#include <libtrace/events.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static void *volatile kept;

__attribute__((noinline)) static void run_away(void)
{
    libtrace_begin(libtrace_register("work"));
    for (int i = 0; i < 200; i++)
        kept = malloc(MIB);
    raise(SIGKILL);
}

__attribute__((noinline)) static void serve_connection(void)
{
    libtrace_event work = libtrace_register("work");
    libtrace_begin(work);
    kept = malloc(MIB);
    libtrace_end(work);
}

__attribute__((noinline)) static void keep_cache(char *title)
{
    size_t size = (size_t)2 * MIB;
    libtrace_begin(libtrace_register("work"));
    kept = memset(malloc(size), 1, size);
    size_t room = strlen(title);
    memset(title, 0, room);
    snprintf(title, room, "cache worker");
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
}

static bool is_given(char **argv, const char *word)
{
    while (*argv && strcmp(*argv, word) != 0)
        argv++;
    return *argv != NULL;
}

int main(int argc, char **argv)
{
    if (is_given(argv, "crash")) {
        if (!fork())
            run_away();
        dprintf(STDOUT_FILENO, "%d\n", wait(NULL));
    }
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        if (!fork()) {
            serve_connection();
            return 0;
        }
        wait(NULL);
    }
    if (is_given(argv, "wait") && !fork())
        keep_cache(argv[0]);
    wait(NULL);
    return 0;
}
