#include "preload/calls/memory_lock.h"

#include <errno.h>
#include <sys/auxv.h>

#include "preload/lifecycle/start.h"
#include "preload/loader/next.h"
#include "preload/system/mappings.h"
#include "preload/system/memory.h"
#include "ringbuf/system/syscall.h"

static bool is_tracers(uintptr_t start, uintptr_t end)
{
    /* The program's next mapping may have merged with the last pages of the shim's data. */
    uintptr_t last_page = end - getauxval(AT_PAGESZ);
    return (range_contains(&code_ranges.shim, start) &&
            range_contains(&code_ranges.shim, last_page)) ||
           private_memory_contains(start) || ring_area_contains(&process->ring.tables, start) ||
           ring_area_contains(&process->ring.blocks, start);
}

enum action { ONLY_MEASURE, LOCK, LOCK_ON_FAULT };

struct pass {
    enum action action;
    uint64_t size;
};

/* As in mlockall, it is no error if a mapping cannot be locked or filled. */
static void act_on(void *context, uintptr_t start, uintptr_t end)
{
    struct pass *pass = context;
    if (is_tracers(start, end))
        return;
    pass->size += end - start;
    if (pass->action == LOCK)
        SYSCALL(mlock, start, end - start);
    else if (pass->action == LOCK_ON_FAULT)
        SYSCALL(mlock2, start, end - start, MLOCK_ONFAULT);
}

/* Returns the size of all that the program has mapped, or 0 if it cannot be listed. */
static uint64_t for_programs_mappings(enum action action)
{
    struct pass pass = {.action = action};
    return for_each_mapping(act_on, &pass) ? pass.size : 0;
}

static void unlock_tracers_memory(void)
{
    SYSCALL(munlock, code_ranges.shim.start, code_ranges.shim.size);
    private_memory_unlock();
    ring_area_unlock(&process->ring.tables);
    ring_area_unlock(&process->ring.blocks);
}

static bool may_lock_one_by_one(enum action action)
{
    const long arguments[SYSCALL_ARGUMENTS] = {(long)process, LARGEST_PAGE_SIZE,
                                               action == LOCK ? 0 : MLOCK_ONFAULT};
    return syscall_is_allowed(action == LOCK ? SYS_mlock : SYS_mlock2, arguments);
}

static atomic_bool has_locked_future;

static int lock_current(int flags)
{
    enum action action = flags & MCL_ONFAULT ? LOCK_ON_FAULT : LOCK;
    uint64_t size = may_lock_one_by_one(action) ? for_programs_mappings(ONLY_MEASURE) : 0;
    /* The kernel still judges the flags and the program's rights, but fills no page yet. */
    int program_errno = errno;
    int result = next.mlockall(size ? flags | MCL_ONFAULT : flags);
    if (result == 0)
        unlock_tracers_memory();
    bool fits_without_tracer =
        result != 0 && errno == ENOMEM && size <= resource_limit(RLIMIT_MEMLOCK);
    if (!size || (result != 0 && !fits_without_tracer))
        return result;

    /* First, so that no mapping that another thread makes meanwhile is left out. */
    if (flags & MCL_FUTURE)
        next.mlockall(flags & ~MCL_CURRENT);
    else if (result != 0 && has_locked_future)
        SYSCALL(munlockall); /* the call that failed would have ended that */
    for_programs_mappings(action);
    errno = program_errno;
    return 0;
}

int lock_programs_memory(int flags)
{
    if (!process_ensure_started())
        return next.mlockall(flags);
    int result = flags & MCL_CURRENT ? lock_current(flags) : next.mlockall(flags);
    if (result == 0)
        has_locked_future = flags & MCL_FUTURE;
    if (result == 0 && flags & MCL_FUTURE)
        private_memory_expect_locking();
    return result;
}
