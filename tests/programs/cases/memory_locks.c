/* The program locks its memory, and the tracer's is no part of that. */
// scenario: late allocations=800000
// scenario: late_by_syscall allocations=400000
// scenario: only_current allocations=400000
// scenario: on_fault allocations=400000
// scenario: too_large allocations=400000
// scenario: with_privilege allocations=400000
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

RUN_SCENARIO(SCENARIO(late), SCENARIO(late_by_syscall), SCENARIO(only_current), SCENARIO(on_fault),
             SCENARIO(too_large), SCENARIO(with_privilege))
