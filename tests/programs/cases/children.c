/* Every kind of child is traced in its own right, while other threads of the parent allocate. */
// expect: allocations=204 live_blocks=203
#include "case.h"

#include <spawn.h>
#include <stdatomic.h>

static atomic_bool done;

static void *noise(void *unused)
{
    for (int i = 0; !done; i++) {
        free(malloc(100));
        if (i % 64 == 0)
            usleep(50);
    }
    return unused;
}

static void allocate_in_handler(void)
{
    free(malloc(10));
}

int main(int argc, char **argv)
{
    char *again[] = {argv[0], "child", NULL};
    pthread_t thread;
    pid_t child;
    if (argc > 1)
        return !mark();
    child = _Fork();
    if (!child)
        _exit(!mark());
    check_exits_cleanly(child);

    pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler);
    CHECK(!pthread_create(&thread, NULL, noise, NULL));
    void *inherited = malloc(50);
    for (int i = 0; i < 200; i++) {
        child = fork();
        if (!child) {
            free(inherited);
            _exit(!mark());
        }
        check_exits_cleanly(child);
    }
    CHECK(!posix_spawn(&child, argv[0], NULL, NULL, again, environ));
    check_exits_cleanly(child);
    child = vfork();
    if (!child) {
        execv("/no/such/program", again);
        execv(argv[0], again);
        _exit(1);
    }
    check_exits_cleanly(child);
    free(mark());
    done = 1;
    pthread_join(thread, NULL);
}
