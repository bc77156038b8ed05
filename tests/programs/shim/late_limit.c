/* late_limit HOW THREADS CALLS: each thread makes CALLS marked calls, lowers RLIMIT_AS in steps by
 * the call that HOW names, and makes as many again. One more thread is idle meanwhile. Then the
 * program takes nearly all that the limit leaves it, and keeps one marked block. */
#include "tests/programs/cases/case.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MIB = 1 << 20, LIMIT = 64 * MIB, NEEDED = 50 * MIB, MOST_THREADS = 16, STEPS = 4 };

static const char *how;
static int calls;
static pthread_barrier_t barrier;

static void set_limit(rlim_t bytes)
{
    struct rlimit limit = {bytes, RLIM_INFINITY};
    errno = 0;
    if (!strcmp(how, "setrlimit"))
        CHECK(!setrlimit(RLIMIT_AS, &limit));
    else if (!strcmp(how, "setrlimit64"))
        CHECK(!setrlimit64(RLIMIT_AS, (struct rlimit64 *)&limit));
    else if (!strcmp(how, "prlimit"))
        CHECK(!prlimit(getpid(), RLIMIT_AS, &limit, NULL));
    else if (!strcmp(how, "by_thread_id"))
        CHECK(!prlimit64(gettid(), RLIMIT_AS, (struct rlimit64 *)&limit, NULL));
    else if (!strcmp(how, "syscall"))
        CHECK(!syscall(SYS_prlimit64, 0, RLIMIT_AS, &limit, NULL));
    CHECK(!errno);
}

static void *work(void *unused)
{
    static const rlim_t mebibytes[STEPS] = {2048, 1024, 256, LIMIT / MIB};
    mark_and_free(calls);
    for (int step = 0; step < STEPS; step++) {
        set_limit(mebibytes[step] * MIB);
        mark_and_free(calls / STEPS);
    }
    return unused;
}

static void *idle(void *unused)
{
    mark_and_free(calls);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    free(malloc(MARK + 1));
    return unused;
}

/* These leave the ring as it is. */
static void set_no_limit(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT / 2}) == -1 && errno == EINVAL);
    CHECK(prlimit(0, RLIMIT_AS, (void *)8, NULL) == -1 && errno == EFAULT);
    pid_t child = vfork();
    if (!child) /* NOLINTNEXTLINE(clang-analyzer-unix.Vfork) */
        _exit(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT}));
    check_exits_cleanly(child);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    how = argv[1];
    int thread_count = atoi(argv[2]);
    calls = atoi(argv[3]);
    pthread_t threads[MOST_THREADS], idler;
    pthread_attr_t small;
    CHECK(mallopt(M_ARENA_MAX, 1) && !pthread_attr_init(&small) &&
          !pthread_attr_setstacksize(&small, 128 << 10) &&
          !pthread_barrier_init(&barrier, NULL, 2));
    CHECK(!pthread_create(&idler, &small, idle, NULL));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < thread_count; i++)
        CHECK(!pthread_create(&threads[i], &small, work, NULL));
    for (int i = 0; i < thread_count; i++)
        CHECK(!pthread_join(threads[i], NULL));
    if (!strcmp(how, "in_vain"))
        set_no_limit();

    char *memory = mmap(NULL, NEEDED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    pthread_barrier_wait(&barrier);
    CHECK(!pthread_join(idler, NULL));
    mark();
    return 0;
}
