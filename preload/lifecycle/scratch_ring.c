#include "preload/lifecycle/scratch_ring.h"

#include <sys/mman.h>

#include "preload/state/thread.h"
#include "preload/system/memory.h"
#include "ringbuf/system/syscall.h"

/* A child that makes this many calls is taken to live on in the handler. */
enum { MOST_CALLS_LOST = 100 };

static struct {
    int32_t pid;
    struct ring_writer ring;
    struct ring_header header;
} parent;

void scratch_ring_prepare(void)
{
    private_memory_pass_to_children();
    parent.header = *process->ring.header;
    parent.ring = process->ring;
    parent.pid = process->pid;
    this_thread.forks_within_shim = true;
}

static void cover(const struct ring_area *area)
{
    for (unsigned segment = 0; segment < RING_MAX_SEGMENTS && area->segments[segment]; segment++)
        SYSCALL(mmap, area->segments[segment],
                ring_area_segment_end(area, segment) - ring_area_segment_start(area, segment),
                PROT_READ | PROT_WRITE, PRIVATE_MEMORY_FLAGS | MAP_FIXED, -1, 0);
}

/* A lane's block may be all that is left of a segment: see ring_shrink(). */
static void cover_block(const struct ring_block *block)
{
    uintptr_t page_size = parent.ring.blocks.page_size;
    if (block)
        SYSCALL(mmap, (uintptr_t)block & -page_size, page_size, PROT_READ | PROT_WRITE,
                PRIVATE_MEMORY_FLAGS | MAP_FIXED, -1, 0);
}

void scratch_ring_install_if_due(void)
{
    if (!this_thread.forks_within_shim || SYSCALL(getpid) == parent.pid)
        return;
    this_thread.forks_within_shim = false;
    cover(&parent.ring.tables);
    cover(&parent.ring.blocks);
    for (struct lane *lane = this_thread.lane; lane; lane = lane->for_signals)
        cover_block(lane->writer.block);
    *parent.ring.header = parent.header;
    parent.ring.header->recorder_heartbeat = 0;
    if (!this_thread.lanes_entered)
        return;

    for (struct lane *lane = this_thread.lane; lane; lane = lane->for_signals)
        lane->writer.ring = &parent.ring;
    memset(process, 0, sizeof *process);
    process->ring = parent.ring;
    process->state = PROCESS_ON_SCRATCH_RING;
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
