/* For each number on stdin, runs that many workers one after another, and then says "done". Each
 * worker allocates three blocks, keeps one of 1,000 bytes, and counts two requests. */
#include <libtrace/events.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void work(libtrace_event requests)
{
    for (int i = 0; i < 2; i++) {
        kept = malloc(50);
        free(kept);
        libtrace_counter_add(requests, 1);
    }
    kept = malloc(1000);
}

int main(void)
{
    libtrace_event requests = libtrace_register("requests");
    libtrace_event workers = libtrace_register("workers \"so far\"");
    libtrace_counter_add(requests, 5);
    long started = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            libtrace_counter(workers, ++started);
            if (!fork()) {
                work(requests);
                if (started % 5 == 0)
                    raise(SIGKILL);
                _exit(0);
            }
            wait(NULL);
        }
        puts("done");
        fflush(stdout);
    }
    return 0;
}
