/* usage: timeline [THREADS]
 * Something of everything that a timeline shows, in a parent, a forked child and its next image. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ODD_NAME "a\"b;c\nd\xff\\"

enum { REQUESTS = 5, BLOCKS = 200, SLOW_TO_GET = 1001, SLOW_TO_FREE = 1002 };

static void *volatile kept;
static libtrace_task fiber;

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), ODD_NAME);
    for (int request = 0; request < REQUESTS; request++) {
        LIBTRACE_SCOPE(libtrace_register("request"));
        LIBTRACE_SCOPE(libtrace_register(ODD_NAME));
        for (size_t size = 1; size <= BLOCKS; size++)
            free(realloc(malloc(size), 2 * size));
        libtrace_counter(libtrace_register("served"), request + 1);
    }
    return unused;
}

static void *finish_fiber(void *unused)
{
    libtrace_task_switch(fiber);
    libtrace_end(libtrace_register("across threads"));
    libtrace_task_resolve(fiber);
    libtrace_task_switch(LIBTRACE_NO_TASK);
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static pthread_t start(void *(*routine)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, NULL) != 0)
        abort();
    return thread;
}

static void pass_fiber_on(void)
{
    fiber = libtrace_task_mint();
    libtrace_task_create(fiber, LIBTRACE_KIND_TASK, "fiber");
    libtrace_task_switch(fiber);
    libtrace_begin(libtrace_register("across threads"));
    libtrace_task_switch(LIBTRACE_NO_TASK);
    libtrace_task_signal(fiber, LIBTRACE_NO_TASK);
    pthread_join(start(finish_fiber), NULL);
}

static inline __attribute__((always_inline)) void make_peak(void)
{
    free(malloc(1 << 20));
}

static __attribute__((noinline)) void leak(void)
{
    kept = malloc(7744);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "child") == 0) {
        leak();
        return 0;
    }
    if (fork() == 0) {
        serve(NULL);
        kept = malloc(5000);
        execl(argv[0], argv[0], "child", NULL);
        abort();
    }
    pthread_t first = start(serve);
    pthread_t second = start(serve);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        pthread_join(start(do_nothing), NULL);
    pass_fiber_on();
    free(malloc(SLOW_TO_GET));
    free(malloc(SLOW_TO_FREE));
    make_peak();
    leak();

    static const struct libtrace_field fields[] = {{"status", LIBTRACE_INT},
                                                   {"path", LIBTRACE_STRING}};
    LIBTRACE_WRITE(libtrace_register_type("reply", fields, 2), libtrace_int(-5),
                   libtrace_string(ODD_NAME));
    libtrace_instant(libtrace_register("done"));
    libtrace_begin(libtrace_register("never ended"));
    wait(NULL);
    return 0;
}
