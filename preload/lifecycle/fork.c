#include "preload/lifecycle/fork.h"

#include "preload/lifecycle/scratch_ring.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "ringbuf/write/tables.h"

static bool shows_interrupted_shim(struct ring_stack stack)
{
    bool is_within_shim = false;
    for (uint32_t i = 0; i < stack.depth; i++) {
        if (stack.ids[i] < FRAME_KIND_COUNT)
            continue;
        const struct ring_frame *frame = ring_table_at(&process->ring, stack.ids[i]);
        is_within_shim |=
            frame->kind != FRAME_SCRIPT && range_contains(&code_ranges.shim, frame->address);
        if (is_within_shim && frame->kind == FRAME_EXACT)
            return true;
    }
    return false;
}

/* The fast path through a hook enters no lane, so only the stack tells. */
__attribute__((noinline)) static bool has_interrupted_shim(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    struct lane *lane = this_thread.lanes_entered ? NULL : lane_enter();
    if (!lane)
        return this_thread.lanes_entered;
    bool interrupted = shows_interrupted_shim(walk_stack(lane, &origin, true));
    lane_leave(lane);
    return interrupted;
}

void process_before_fork(void)
{
    if (process_ensure_started() && has_interrupted_shim())
        scratch_ring_prepare();
}

void process_after_fork(bool is_child)
{
    if (!next_ensure_resolved())
        return;
    scratch_ring_install_if_due();
    this_thread.forks_within_shim = false;
    if (is_child && process->state != PROCESS_ON_SCRATCH_RING)
        process_ensure_started();
}
