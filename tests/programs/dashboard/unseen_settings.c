/* unseen_settings lost|paused: two threads set "state", and no event is left of the second. In the
 * end state is 2, and 7 in a child; queue is 8, and later 3. */
#include <libtrace/events.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static libtrace_event state;
static sem_t was_set;

static void *set_and_idle(void *unused)
{
    libtrace_counter(state, 1);
    sem_post(&was_set);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    bool pauses = argc > 1 && strcmp(argv[1], "paused") == 0;
    state = libtrace_register("state");
    libtrace_event queue = libtrace_register("queue");
    libtrace_counter_add(queue, 100);
    sem_init(&was_set, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, set_and_idle, NULL);
    sem_wait(&was_set);

    if (pauses)
        libtrace_pause();
    libtrace_counter(state, 2);
    libtrace_counter(queue, 10);
    libtrace_counter_add(queue, -2);
    if (pauses)
        libtrace_resume();
    pid_t child = fork();
    if (!child)
        libtrace_counter_add(state, 5);
    static void *volatile block;
    for (int i = 0; !pauses && i < 50000; i++)
        free(block = malloc(1));
    if (!child)
        _exit(0);
    wait(NULL);
    libtrace_counter(libtrace_register("later"), 3);
    return 0;
}
