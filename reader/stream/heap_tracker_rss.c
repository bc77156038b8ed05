/* The RSS of each process, and of all together with shared pages counted once. */
#include "reader/stream/heap_tracker.h"

/* A process with threads sees only new highs. Its last one is taken to hold until it has given back
 * enough for that to matter. Whether the allocator passed it on to the system is then unknown. */
static bool last_high_still_holds(const struct memory_gauges *memory)
{
    enum { TELLING_PART = 8 };
    uint64_t given_back =
        memory->heap.peak - memory->heap.level + memory->mapped.peak - memory->mapped.level;
    return given_back <= memory->rss.level / TELLING_PART;
}

void heap_tracker_set_rss(struct heap_tracker *heap_tracker, struct followed_process *process,
                          struct step *step)
{
    const struct event *event = step->event;
    bool is_sample = event->kind == EVENT_RSS;
    uint64_t bytes = is_sample ? event->rss.bytes : 0;
    if (is_sample && !bytes) {
        step->flags &= ~STEP_SHOWN;
        struct memory_gauges memory = process->memory;
        if (heap_tracker->ledger)
            memory.heap = ledger_steps_heap(heap_tracker->ledger, event->process);
        if (last_high_still_holds(&memory))
            return;
    }
    struct tree_rss *tree = &heap_tracker->tree_rss;
    tree->own_bytes -= process->own_rss_bytes;
    process->own_rss_bytes = bytes - MIN(bytes, event->rss.shared_bytes);
    tree->own_bytes += process->own_rss_bytes;
    if (tree->largest == process || bytes > tree->largest_bytes) {
        tree->largest = process;
        tree->largest_bytes = bytes;
    }

    /* Whoever accounted for the shared pages may have ended, or be left out by a filter. */
    uint64_t of_all = MAX(tree->own_bytes, tree->largest_bytes);
    struct gauge *own = &process->memory.rss;
    struct gauge *all = &heap_tracker->memory.rss;
    step->flags |= STEP_SETS_RSS;
    if (gauge_add(own, bytes - own->level, event->time_ns))
        step->flags |= STEP_PEAK_OF_PROCESS;
    if (gauge_add(all, of_all - all->level, event->time_ns))
        step->flags |= STEP_PEAK_OF_ALL;
    step->levels = (struct step_levels){bytes, of_all};
}
