/* unseen_additions lost|paused: counts in such a way that no event of it is left, says "ready", and
 * waits for the end of stdin. Two threads add 20,000 requests each, and a child that is killed 7.
 */
#include <libtrace/events.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static libtrace_event requests;

static void *count(void *unused)
{
    for (int i = 0; i < 20000; i++)
        libtrace_counter_add(requests, 1);
    return unused;
}

static void wrap_ring(void)
{
    static void *volatile block;
    for (int i = 0; i < 50000; i++)
        free(block = malloc(1));
}

int main(int argc, char **argv)
{
    requests = libtrace_register("requests");
    libtrace_event lowered = libtrace_register("lowered");
    libtrace_event set_first = libtrace_register("set first");
    libtrace_event set_later = libtrace_register("set later");
    if (argc > 1 && strcmp(argv[1], "paused") == 0)
        libtrace_pause();

    libtrace_counter_add(lowered, 5);
    libtrace_counter_add(lowered, -1);
    libtrace_counter(set_first, 10);
    libtrace_counter_add(set_first, 1);
    libtrace_counter_add(set_later, 1);
    libtrace_counter(set_later, 10);
    libtrace_counter_add(set_later, 1);

    pthread_t thread;
    pthread_create(&thread, NULL, count, NULL);
    count(NULL);
    pthread_join(thread, NULL);
    if (!fork()) {
        libtrace_counter_add(requests, 7);
        wrap_ring();
        raise(SIGKILL);
    }
    wait(NULL);
    wrap_ring();
    puts("ready");
    fflush(stdout);
    getchar();
    return 0;
}
