#include "preload/calls/address_limit.h"

#include <sys/resource.h>

#include "preload/lifecycle/rss.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "preload/stacks/readable.h"
#include "preload/system/memory.h"
#include "preload/system/signals.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/shrink.h"

static void shrink_ring(uint64_t allowance)
{
    struct held_signals signals = signals_hold();
    struct lane *lane = lane_enter();
    rss_expect_ring_to_fall();
    ring_shrink(&process->ring, allowance);
    rss_sample_after_fall(lane);
    if (lane)
        lane_leave(lane);
    signals_release(&signals);
}

static void fit_within(uint64_t limit)
{
    const long some_page[SYSCALL_ARGUMENTS] = {(long)process, LARGEST_PAGE_SIZE};
    if (!syscall_is_allowed(SYS_munmap, some_page))
        return;
    uint64_t allowance = ring_area_allowance_under(limit);
    private_memory_trim(allowance);
    if (ring_exceeds(&process->ring, allowance))
        shrink_ring(allowance);
}

bool address_limit_expect(pid_t pid, unsigned resource, const void *limit)
{
    /* The limits of a vfork child are its own, but the ring is not. */
    if (!next_ensure_resolved() || resource != RLIMIT_AS || !limit || process_role() != ROLE_OWNER)
        return false;
    const struct rlimit *wanted = limit;
    if ((!pid || pid == process->pid) && is_readable((uintptr_t)wanted, sizeof *wanted) &&
        wanted->rlim_cur <= wanted->rlim_max)
        fit_within(wanted->rlim_cur);
    return true;
}

/* The ring may have grown meanwhile, or the call have named this process by a thread's id. */
void address_limit_obey(void)
{
    fit_within(resource_limit(RLIMIT_AS));
}
