/* The program takes away its own resources and rights while it runs. */
// scenario: no_free_descriptor allocations=200001 live_blocks=1
// scenario: no_standard_streams allocations=200001 live_blocks=1
// scenario: no_file_size allocations=200000
// scenario: little_address_space allocations=1 may_lose_others
// scenario: limit_after_large_heap allocations=1 may_lose_others
// scenario: locked_memory allocations=200001 live_blocks=1
// scenario: other_root allocations=200000
// scenario: other_user allocations=400000
// scenario: other_user_forks incomplete
// scenario: no_environment allocations=1
// scenario: every_thread_key allocations=10 threads=11
// scenario: own_pid_namespace allocations=1
#include "case.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { MANY = 200000, NOBODY = 65534, MIB = 1 << 20 };

static void leak(void)
{
    mark();
}

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    CHECK(!getrlimit(resource, &limit));
    limit.rlim_cur = value;
    REQUIRE(!setrlimit(resource, &limit));
}

static void leak_without_descriptor(void)
{
    CHECK(dup(0) == -1 && errno == EMFILE);
    leak();
}

static void no_free_descriptor(void)
{
    lower_limit(RLIMIT_NOFILE, 3);
    mark_and_free(MANY);
    run_in_child(leak_without_descriptor);
}

static void leak_without_streams(void)
{
    leak();
    CHECK(open("/dev/null", O_RDONLY) == 0);
}

static void no_standard_streams(void)
{
    CHECK(!close_range(0, ~0U, 0));
    mark_and_free(MANY);
    execute_scenario("leak_without_streams");
}

static void no_file_size(void)
{
    lower_limit(RLIMIT_FSIZE, 0);
    mark_and_free(MANY);
}

static void little_address_space(void)
{
    lower_limit(RLIMIT_AS, (rlim_t)64 * MIB);
    for (int i = 0; i < 2000000; i++)
        free(malloc(1));
    CHECK(malloc((size_t)50 * MIB));
    free(mark());
}

/* The ledger needs 17 MiB for this heap, and has mapped nearly twice that. */
static void limit_after_large_heap(void)
{
    for (int i = 0; i < 136 * 256; i++)
        CHECK(malloc(4080));
    lower_limit(RLIMIT_AS, (rlim_t)200 * MIB);
    CHECK(malloc((size_t)35 * MIB));
    free(mark());
}

static void become_nobody(void)
{
    REQUIRE(!setgid(NOBODY) && !setuid(NOBODY));
}

static void locked_memory(void)
{
    lower_limit(RLIMIT_MEMLOCK, (rlim_t)8 * MIB);
    if (!geteuid())
        become_nobody();
    CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE));
    mark_and_free(MANY);
    CHECK(malloc((size_t)3 * MIB));
    leak();
}

static void other_root(void)
{
    REQUIRE(!chroot("/usr/share") && !chdir("/"));
    mark_and_free(MANY);
}

static void work_as_nobody(void)
{
    become_nobody();
    mark_and_free(MANY);
}

static void other_user(void)
{
    REQUIRE(geteuid() == 0);
    run_in_child(work_as_nobody);
    work_as_nobody();
}

static void other_user_forks(void)
{
    become_nobody();
    run_in_child(leak);
}

static void no_environment(void)
{
    CHECK(!clearenv());
    run_in_child(leak);
}

static void every_thread_key(void)
{
    pthread_key_t key;
    int count = 0;
    while (!pthread_key_create(&key, NULL))
        count++;
    printf("%d\n", count);
    for (int i = 0; i < 10; i++)
        run_in_thread(mark_once);
}

static void own_pid_namespace(void)
{
    REQUIRE(!unshare(CLONE_NEWPID));
    run_in_child(leak);
}

RUN_SCENARIO(SCENARIO(every_thread_key), SCENARIO(own_pid_namespace), SCENARIO(no_free_descriptor),
             SCENARIO(no_standard_streams), SCENARIO(no_file_size), SCENARIO(little_address_space),
             SCENARIO(limit_after_large_heap), SCENARIO(locked_memory), SCENARIO(other_root),
             SCENARIO(other_user), SCENARIO(other_user_forks), SCENARIO(no_environment),
             SCENARIO(leak_without_streams))
