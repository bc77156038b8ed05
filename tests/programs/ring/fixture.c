/* A little of everything, for tests/fixtures/make. With an argument, a leak that only the
 * table of samples remembers. */
#include <libtrace/events.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 400, MAPPED = 1 << 20, ALWAYS_SAMPLED = 32 << 20, LAPPING_ROUNDS = 5000 };

static void *volatile leaked;

static void *work(void *block)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < ROUNDS; i++)
        free(realloc(malloc(1001), 1002));
    /* By now the thread has walked often enough to store its stacks. */
    for (int i = 0; i < ROUNDS; i++)
        free(malloc(999));
    free(block);
    return calloc(1, 1003);
}

static void write_user_events(void)
{
    static const struct libtrace_field fields[] = {{"status", LIBTRACE_INT},
                                                   {"path", LIBTRACE_STRING}};
    libtrace_event request = libtrace_register("request");
    libtrace_begin(request);
    libtrace_instant(request);
    libtrace_counter(libtrace_register("level"), -42);
    LIBTRACE_WRITE(libtrace_register_type("reply", fields, 2), libtrace_int(404),
                   libtrace_string("/index"));
    libtrace_end(request);
}

static void leak_and_be_killed(void)
{
    for (int i = 0; i < 3; i++)
        leaked = malloc(ALWAYS_SAMPLED + i);
    for (int i = 0; i < LAPPING_ROUNDS; i++)
        free(malloc(ALWAYS_SAMPLED));
    raise(SIGKILL);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    if (argc > 1)
        leak_and_be_killed();
    write_user_events();
    free(malloc(ALWAYS_SAMPLED));

    pthread_t thread;
    pthread_create(&thread, NULL, work, malloc(1000));
    pthread_join(thread, NULL);

    void *pages = mmap(NULL, MAPPED, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(mremap(pages, MAPPED, 2 * MAPPED, MREMAP_MAYMOVE), 2 * MAPPED);

    if (fork() == 0)
        raise(SIGKILL);
    wait(NULL);
    exit(7);
}
