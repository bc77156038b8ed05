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

/* Does what heap_tracker_take_one() would for an ordinary allocation or free, or returns false. */
ALWAYS_INLINE bool take_fast_record(struct live_blocks *table, const struct event *event,
                                    struct step *step)
{
    step->event = event;
    if (event->kind == EVENT_FREE) {
        step->flags = STEP_SHOWN | STEP_FREE | STEP_MATCHED | STEP_REMOVES_BLOCK;
        return live_blocks_take(table, event->block.address, &step->released);
    }
    if (G_UNLIKELY(event->kind != EVENT_ALLOC || !event->block.address))
        return false;
    struct block *slot = live_blocks_claim(table, event->block.address);
    if (G_UNLIKELY(slot->address))
        return false;
    fill_block(slot, event, true, false);
    step->flags = STEP_SHOWN | STEP_ALLOCATION | STEP_ADDS_BLOCK;
    return true;
}

/* The fast path, for unfiltered events that follow one of the same thread. Returns the first that
 * it did not take. */
static const struct event *take_plain_run(struct heap_tracker *heap_tracker,
                                          const struct event *event, struct batch batch)
{
    uint32_t thread = event[-1].thread;
    struct followed_process *process = process_of(heap_tracker, event[-1].process);
    if (!is_running(process) || !mode_has_every_call(process->mode))
        return event;
    struct step *step = heap_tracker->steps + heap_tracker->step_count;
    const struct event *end =
        event + MIN(batch.end - event, heap_tracker->steps + STREAM_BATCH - step);
    for (; event < end && event->thread == thread; event++, step++) {
        prefetch_ahead(heap_tracker, event, batch);
        if (G_UNLIKELY(!take_fast_record(&process->blocks, event, step)))
            break;
    }
    heap_tracker->step_count = (size_t)(step - heap_tracker->steps);
    return event;
}

void heap_tracker_take(struct heap_tracker *heap_tracker, const struct event *events, size_t count)
{
    const struct filter *filter = heap_tracker->filter;
    bool plain = heap_tracker->in_window && !filter->selects_blocks && !filter->settings.threads;
    struct batch batch = {events + count, large_table(heap_tracker, events) != NULL};
    for (size_t i = 0; batch.prefetches && i < MIN(count, BUCKET_LEAD); i++)
        prefetch_bucket(heap_tracker, &events[i]);
    for (const struct event *event = events; event < batch.end;) {
        prefetch_ahead(heap_tracker, event, batch);
        heap_tracker_take_one(heap_tracker, event++);
        if (plain)
            event = take_plain_run(heap_tracker, event, batch);
    }
    heap_tracker_deliver(heap_tracker);
}
