/* Threads, a fork and an exec, with spans and awkward names. Each worker keeps 7744 bytes from
 * each request. With an argument, the main thread makes that many empty spans instead. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define AWKWARD "a\"b;c\n\\\xff"

enum { WORKERS = 3, REQUESTS = 5, KEPT_BYTES = 7744, PASSING_BYTES = 100 };

static void *volatile kept;

static inline __attribute__((always_inline)) void keep_inlined(void)
{
    kept = malloc(KEPT_BYTES); /* kept here */
}

static __attribute__((noinline)) void handle_request(void)
{
    static const struct libtrace_field fields[] = {{"status", LIBTRACE_INT},
                                                   {"path", LIBTRACE_STRING}};
    libtrace_event request = libtrace_register_type("request", fields, 2);
    libtrace_event inner = libtrace_register(AWKWARD);

    LIBTRACE_BEGIN_WITH(request, request, libtrace_int(-200), libtrace_string(AWKWARD));
    libtrace_traceparent("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", NULL);
    keep_inlined();
    libtrace_begin(inner);
    void *passing = malloc(PASSING_BYTES);
    libtrace_end(inner);
    libtrace_end(request);
    free(passing);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), AWKWARD);
    for (int i = 0; i < REQUESTS; i++)
        handle_request();
    return unused;
}

static void run_workers(void)
{
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

/* Then it says so, and waits for the end of its input. */
static int make_spans(long count)
{
    libtrace_event tick = libtrace_register("tick");
    for (long i = 0; i < count; i++) {
        libtrace_begin(tick);
        libtrace_end(tick);
    }
    keep_inlined();
    puts("done");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "again") != 0)
        return make_spans(strtol(argv[1], NULL, 10));
    run_workers();
    if (argc > 1)
        return 0;
    if (fork() == 0) {
        kept = realloc(malloc(1), PASSING_BYTES);
        execl("/proc/self/exe", argv[0], "again", NULL);
        _exit(1);
    }
    int status;
    wait(&status);
    return status != 0;
}
