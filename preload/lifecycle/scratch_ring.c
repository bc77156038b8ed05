#include "preload/lifecycle/scratch_ring.h"

#include <sys/mman.h>

#include "preload/lifecycle/record.h"
#include "preload/loader/next.h"
#include "preload/system/memory.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

/* A child that makes this many calls is taken to live on in the handler. */
enum { MOST_CALLS_LOST = 100 };

static struct {
    int32_t pid;
    struct ring_writer ring;
    struct ring_header header;
} parent;

static bool shows_interrupted_shim(struct ring_stack stack)
{
    bool is_within_shim = false;
    for (uint32_t i = 0; i < stack.depth; i++) {
        if (stack.ids[i] < FRAME_KIND_COUNT)
            continue;
        const struct ring_frame *frame = ring_table_at(&process->ring, stack.ids[i]);
        is_within_shim |= range_contains(&next.own_code, frame->address);
        if (is_within_shim && frame->kind == FRAME_EXACT)
            return true;
    }
    return false;
}

/* The short way through a hook enters no lane, so only the stack tells. */
__attribute__((noinline)) static bool has_interrupted_shim(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    struct lane *lane = this_thread.lanes_entered ? NULL : lane_enter();
    if (!lane)
        return this_thread.lanes_entered;
    bool interrupted = shows_interrupted_shim(walk_stack(lane, &origin));
    ring_lane_skip_stack(&lane->writer);
    lane_leave(lane);
    return interrupted;
}

void scratch_ring_prepare(void)
{
    if (process->state != PROCESS_TRACED || !has_interrupted_shim())
        return;
    private_memory_pass_to_children();
    parent.header = *process->ring.header;
    parent.ring = process->ring;
    parent.pid = process->pid;
    this_thread.forks_within_shim = true;
}

static void cover(const struct ring_area *area)
{
    for (unsigned window = 0; window < RING_MAX_WINDOWS && area->windows[window]; window++)
        SYSCALL(mmap, area->windows[window],
                ring_area_window_end(area, window) - ring_area_window_start(area, window),
                PROT_READ | PROT_WRITE, PRIVATE_MEMORY_FLAGS | MAP_FIXED, -1, 0);
}

void scratch_ring_install_if_due(void)
{
    if (!this_thread.forks_within_shim || SYSCALL(getpid) == parent.pid)
        return;
    this_thread.forks_within_shim = false;
    cover(&parent.ring.tables);
    cover(&parent.ring.blocks);
    *parent.ring.header = parent.header;
    parent.ring.header->recorder_heartbeat = 0;
    if (!this_thread.lanes_entered)
        return;

    for (struct lane *lane = this_thread.lane; lane; lane = lane->for_signals)
        lane->writer.ring = &parent.ring;
    memset(process, 0, sizeof *process);
    process->ring = parent.ring;
    process->state = PROCESS_STANDING_IN;
}

bool scratch_ring_is_needed(void)
{
    return this_thread.lanes_entered && process->calls_while_starting < MOST_CALLS_LOST;
}

void scratch_ring_remove(void)
{
    uint32_t lost = process->calls_while_starting;
    memset(process, 0, sizeof *process);
    process->calls_while_starting = lost;
}
