/* As many threads as argv[1] says, one after the other, each with a span. The last allocates least,
 * and its span lasts longer than all the others together. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *volatile kept;

static void *work(void *stuck_us)
{
    libtrace_event request = libtrace_register("request");
    pthread_setname_np(pthread_self(), stuck_us ? "stuck" : "busy");
    libtrace_begin(request);
    kept = malloc(stuck_us ? 1 : 1000);
    free(kept);
    if (stuck_us)
        usleep(*(useconds_t *)stuck_us);
    libtrace_end(request);
    return NULL;
}

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
    long start_us = now_us();
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--) {
        useconds_t stuck_us = (useconds_t)(now_us() - start_us) + 10000;
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, left == 1 ? &stuck_us : NULL))
            return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}
