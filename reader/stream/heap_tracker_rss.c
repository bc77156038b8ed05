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

static struct own_rss own_part(const struct event *event, uint64_t bytes)
{
    uint64_t own = bytes - MIN(bytes, event->rss.shared_bytes);
    return event->flags & EVENT_SHARING_MEASURED ? (struct own_rss){own, own, own}
                                                 : (struct own_rss){own, 0, bytes};
}

static void replace_part(struct own_rss *sum, struct own_rss *part, struct own_rss next)
{
    sum->bytes += next.bytes - part->bytes;
    sum->least_bytes += next.least_bytes - part->least_bytes;
    sum->most_bytes += next.most_bytes - part->most_bytes;
    *part = next;
}

/* Whoever accounted for the shared pages may have ended, or be left out by a filter. */
static bool set_level(struct gauge *gauge, const struct tree_rss *tree, uint64_t sum,
                      uint64_t time_ns)
{
    return gauge_add(gauge, MAX(sum, tree->largest_bytes) - gauge->level, time_ns);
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
    replace_part(&tree->sum, &process->own_rss, own_part(event, bytes));
    if (tree->largest == process || bytes > tree->largest_bytes) {
        tree->largest = process;
        tree->largest_bytes = bytes;
    }

    set_level(&tree->least, tree, tree->sum.least_bytes, event->time_ns);
    set_level(&tree->most, tree, tree->sum.most_bytes, event->time_ns);
    struct gauge *own = &process->memory.rss;
    struct gauge *all = &heap_tracker->memory.rss;
    step->flags |= STEP_SETS_RSS;
    if (gauge_add(own, bytes - own->level, event->time_ns))
        step->flags |= STEP_PEAK_OF_PROCESS;
    if (set_level(all, tree, tree->sum.bytes, event->time_ns))
        step->flags |= STEP_PEAK_OF_ALL;
    step->levels = (struct step_levels){bytes, all->level};
}
