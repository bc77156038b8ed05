/* losing_workers REQUESTS: counts 5 requests. Then, for each number on stdin, runs that many
 * workers one after another, and says "done". Each counts REQUESTS more and loses 1,000 bytes, and
 * every other one is killed. */
#include <libtrace/events.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void lose(void)
{
    kept = malloc(1000);
    kept = NULL;
}

int main(int argc, char **argv)
{
    libtrace_event requests = libtrace_register("requests");
    libtrace_counter_add(requests, 5);
    for (char line[32]; argc > 1 && fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            if (!fork()) {
                lose();
                for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
                    libtrace_counter_add(requests, 1);
                if (left % 2)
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
