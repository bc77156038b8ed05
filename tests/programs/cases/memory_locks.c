/* The program locks its memory, and the tracer's is no part of that. */
// scenario: late allocations=800000
// scenario: late_by_syscall allocations=400000
// scenario: only_current allocations=400000
// scenario: current_after_future allocations=400000
// scenario: on_fault allocations=400000
// scenario: too_large allocations=400000
// scenario: with_privilege allocations=400000
// scenario: without_proc allocations=800000
// scenario: without_proc_too_large allocations=400000
// scenario: without_proc_with_privilege allocations=400000
// scenario: without_descriptors allocations=800000
#include "case.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MANY = 400000, NOBODY = 65534, MIB = 1 << 20, LIMIT = 6 * MIB };

static char data[2 * MIB];

static long status_bytes(const char *label)
{
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, label, strlen(label)))
            kib = strtol(line + strlen(label), NULL, 10);
    CHECK(!fclose(status) && kib >= 0);
    return kib * 1024;
}

/* After this the ring alone is larger than the limit. */
static void work_without_privilege(void)
{
    REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LIMIT, LIMIT}));
    mark_and_free(MANY);
    if (!geteuid())
        REQUIRE(!setuid(NOBODY));
}

/* The kernel refuses this advice for locked pages. */
static bool is_locked(void *address)
{
    uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();
    return madvise((void *)page, 1, MADV_COLD) == -1 && errno == EINVAL;
}

static bool is_resident(void *address)
{
    unsigned char state;
    CHECK(!mincore((void *)((uintptr_t)address & -(uintptr_t)getpagesize()), 1, &state));
    return state & 1;
}

static char *map(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void late(void)
{
    work_without_privilege();
    errno = 0;
    CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE) && !errno);
    char on_stack = 0;
    CHECK(is_locked(&on_stack) && is_locked(late) && is_locked(printf) && is_locked(malloc(1)));
    CHECK(is_locked(data + MIB) && is_resident(data + MIB));
    mark_and_free(MANY);
    char *later = map(MIB / 4);
    CHECK(is_locked(later) && is_resident(later));
}

static void late_by_syscall(void)
{
    work_without_privilege();
    CHECK(!syscall(SYS_mlockall, MCL_CURRENT) && is_locked(data + MIB));
}

static void only_current(void)
{
    work_without_privilege();
    CHECK(!mlockall(MCL_CURRENT) && is_locked(data + MIB) && !is_locked(map(1)));
    CHECK(mlockall(MCL_CURRENT | 1 << 10) == -1 && errno == EINVAL);
}

static void current_after_future(void)
{
    work_without_privilege();
    CHECK(!mlockall(MCL_FUTURE) && is_locked(map(1)));
    CHECK(!mlockall(MCL_CURRENT) && is_locked(data + MIB) && !is_locked(map(1)));
}

static void on_fault(void)
{
    work_without_privilege();
    CHECK(!mlockall(MCL_CURRENT | MCL_ONFAULT) && is_locked(data + MIB) &&
          !is_resident(data + MIB));
}

static void too_large(void)
{
    work_without_privilege();
    char *large = map(LIMIT);
    CHECK(mlockall(MCL_CURRENT) == -1 && errno == ENOMEM && !is_locked(large));
}

static void with_privilege(void)
{
    mark_and_free(MANY);
    long resident = status_bytes("VmHWM:");
    REQUIRE(!mlockall(MCL_CURRENT | MCL_FUTURE));
    CHECK(is_resident(data + MIB) && is_resident(map(1)));
    CHECK(status_bytes("VmLck:") < LIMIT && status_bytes("VmHWM:") < resident + LIMIT);
}

static void lose_proc(void)
{
    REQUIRE(!chroot("/usr/share") && !chdir("/"));
}

static char *map_at(uintptr_t address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    char *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static void without_proc(void)
{
    size_t page = (size_t)getpagesize();
    char *low = map_at(MIB, page), *guarded = map_at((uintptr_t)1 << 36, 7 * page);
    CHECK(!mprotect(guarded + page, 3 * page, PROT_NONE));
    lose_proc();
    late();
    CHECK(is_locked(low) && is_resident(low));
    for (size_t i = 0; i < 7; i++)
        CHECK(is_locked(guarded + i * page) && is_resident(guarded + i * page) == (!i || i > 3));
    unsigned char state;
    CHECK(mincore(guarded + 7 * page, 1, &state) == -1 && mincore(low - page, 1, &state) == -1);
}

static void without_proc_too_large(void)
{
    lose_proc();
    too_large();
}

static void without_proc_with_privilege(void)
{
    lose_proc();
    mark_and_free(MANY);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    REQUIRE(!mlockall(MCL_CURRENT));
    getrusage(RUSAGE_SELF, &after);
    CHECK(is_resident(data + MIB) && (after.ru_maxrss - before.ru_maxrss) * 1024 < LIMIT);
}

static void without_descriptors(void)
{
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}));
    late();
}

RUN_SCENARIO(SCENARIO(late), SCENARIO(late_by_syscall), SCENARIO(only_current), SCENARIO(on_fault),
             SCENARIO(current_after_future), SCENARIO(without_proc),
             SCENARIO(without_proc_too_large), SCENARIO(without_proc_with_privilege),
             SCENARIO(without_descriptors), SCENARIO(too_large), SCENARIO(with_privilege))
