/* What makes a batch of events fast: prefetching, and a short path for ordinary calls. */
#include "reader/stream/heap_tracker.h"

/* How many events ahead a block's bucket, and then the block, are fetched into the cache. */
enum { BUCKET_LEAD = 24, BLOCK_LEAD = 12 };

/* A table that is smaller than this stays in the cache by itself. */
enum { MANY_BLOCKS = 8192 };

/* A batch of events, and whether prefetching is worth it. */
struct batch {
    const struct event *end;
    bool prefetches;
};

/* The table that the event may use, if that is too large for the cache. */
ALWAYS_INLINE const struct live_blocks *large_table(const struct heap_tracker *heap_tracker,
                                                    const struct event *event)
{
    const struct live_blocks *table = &process_of(heap_tracker, event->process)->blocks;
    return table->entry_count >= MANY_BLOCKS ? table : NULL;
}

/* Any event will do: one without a block only fetches something in vain. */
ALWAYS_INLINE void prefetch_bucket(const struct heap_tracker *heap_tracker,
                                   const struct event *event)
{
    const struct live_blocks *table = large_table(heap_tracker, event);
    if (table)
        live_blocks_prefetch_bucket(table, event->block.address);
}

ALWAYS_INLINE void prefetch_ahead(const struct heap_tracker *heap_tracker,
                                  const struct event *event, struct batch batch)
{
    if (!batch.prefetches)
        return;
    if (batch.end - event > BUCKET_LEAD)
        prefetch_bucket(heap_tracker, event + BUCKET_LEAD);
    if (batch.end - event > BLOCK_LEAD && event[BLOCK_LEAD].kind == EVENT_FREE) {
        const struct live_blocks *table = large_table(heap_tracker, event + BLOCK_LEAD);
        if (table)
            live_blocks_prefetch_block(table, event[BLOCK_LEAD].block.address);
    }
}

/* What the filters make of a run of one thread's calls. */
struct run_filter {
    bool judges_blocks, takes_thread;
    unsigned shown; /* all the flags if its calls are shown, or else only those of the heap */
};

/* These two do what heap_tracker_take_one() would for an ordinary call, but for the levels. For
 * any other they return false, and have changed nothing. */
ALWAYS_INLINE bool take_ordinary_free(const struct heap_tracker *heap_tracker,
                                      struct followed_process *process, struct run_filter filter,
                                      struct step *step)
{
    struct block *released = &step->released;
    if (G_UNLIKELY(!live_blocks_take(&process->blocks, step->event->block.address, released)))
        return false;
    unsigned flags = STEP_SHOWN | STEP_FREE | STEP_MATCHED;
    step->added = step->removed = (struct amount){0};
    if (G_LIKELY(released->selected)) {
        flags |= STEP_REMOVES_BLOCK;
        step->removed = block_amount(released, process->known);
    } else if (!is_wanted(heap_tracker, released->address, released->size, released->stack)) {
        flags = 0;
    }
    step->flags = (uint16_t)(flags & filter.shown);
    return true;
}

ALWAYS_INLINE bool take_ordinary_allocation(const struct heap_tracker *heap_tracker,
                                            struct followed_process *process,
                                            struct run_filter filter, struct step *step)
{
    const struct event *event = step->event;
    if (G_UNLIKELY(event->kind != EVENT_ALLOC || !event->block.address))
        return false;
    struct block *entry = live_blocks_claim(&process->blocks, event->block.address);
    if (G_UNLIKELY(entry->address))
        return false;
    bool selected = (!filter.judges_blocks || is_wanted(heap_tracker, event->block.address,
                                                        event->block.size, event->stack)) &&
                    filter.takes_thread;
    fill_block(entry, event, selected, false);
    step->flags = selected ? (STEP_SHOWN | STEP_ALLOCATION | STEP_ADDS_BLOCK) & filter.shown : 0;
    step->added = (struct amount){selected ? event->block.size : 0, selected};
    step->removed = (struct amount){0};
    return true;
}

/* How high a process's heap can go without a peak, of its own or of all. */
static inline uint64_t level_without_peak(const struct gauge *heap, const struct gauge *all)
{
    return MIN(heap->peak, heap->level + (all->peak - all->level));
}

/* The fast path, for events that follow one of the same thread. The gauges are brought
 * up to date only at a peak and at the end. Returns the first event that it did not take. */
static const struct event *take_fast_run(struct heap_tracker *heap_tracker,
                                         const struct event *event, struct batch batch)
{
    uint32_t thread = event[-1].thread;
    struct followed_process *process = process_of(heap_tracker, event[-1].process);
    if (!is_running(process) || !mode_has_every_call(process->mode))
        return event;
    struct gauge *heap = &process->memory.heap;
    struct gauge *all = &heap_tracker->memory.heap;
    uint64_t level = heap->level;
    uint64_t of_others = all->level - level;
    uint64_t ceiling = level_without_peak(heap, all);

    bool takes_thread = g_array_index(heap_tracker->threads, struct followed_thread, thread).taken;
    const struct run_filter filter = {heap_tracker->filter->selects_blocks, takes_thread,
                                      takes_thread && heap_tracker->in_window ? UINT16_MAX
                                                                              : STEP_CHANGES_HEAP};

    struct step *step = heap_tracker->steps + heap_tracker->step_count;
    const struct event *end =
        event + MIN(batch.end - event, heap_tracker->steps + STREAM_BATCH - step);
    for (; event < end && event->thread == thread; event++) {
        prefetch_ahead(heap_tracker, event, batch);
        step->event = event;
        step->cause = CAUSE_CALL;
        if (event->kind == EVENT_FREE) {
            if (G_UNLIKELY(!take_ordinary_free(heap_tracker, process, filter, step)))
                break;
            if (G_UNLIKELY(!step->flags))
                continue;
            level -= step->removed.bytes;
        } else {
            if (G_UNLIKELY(!take_ordinary_allocation(heap_tracker, process, filter, step)))
                break;
            level += step->added.bytes;
        }
        step->levels = (struct step_levels){level, level + of_others};
        if (G_UNLIKELY(level > ceiling)) {
            move_level(heap, all, level - heap->level, step);
            ceiling = level_without_peak(heap, all);
        }
        step++;
    }
    heap->level = level;
    all->level = level + of_others;
    heap_tracker->step_count = (size_t)(step - heap_tracker->steps);
    return event;
}

void heap_tracker_take(struct heap_tracker *heap_tracker, const struct event *events, size_t count)
{
    struct batch batch = {events + count, large_table(heap_tracker, events) != NULL};
    for (size_t i = 0; batch.prefetches && i < MIN(count, BUCKET_LEAD); i++)
        prefetch_bucket(heap_tracker, &events[i]);
    for (const struct event *event = events; event < batch.end;) {
        prefetch_ahead(heap_tracker, event, batch);
        heap_tracker_take_one(heap_tracker, event++);
        event = take_fast_run(heap_tracker, event, batch);
    }
    heap_tracker_deliver(heap_tracker);
}
