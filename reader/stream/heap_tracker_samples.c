/* The heap of a process that does not record every call. It holds only samples, each standing for
 * the blocks that were passed over, since the frees of the others would not be seen. */
#include "reader/stream/heap_tracker.h"

/* Returns the samples among the blocks that it removed. */
static GArray *remove_blocks(struct heap_tracker *heap_tracker, struct followed_process *process,
                             const struct event *event, enum step_cause cause)
{
    GArray *samples = g_array_new(false, false, sizeof(struct block));
    for (size_t i = 0; i < process->blocks.entry_count; i++) {
        struct block block = process->blocks.entries[i];
        if (!block.address || (block.is_estimate && cause == CAUSE_MODE_CHANGE))
            continue;
        live_blocks_take(&process->blocks, block.address, &block);
        heap_tracker_drop_block(heap_tracker, event, cause, &block);
        if (block.sample_level)
            g_array_append_val(samples, block);
    }
    return samples;
}

/* Returns its step, or NULL if it is not selected. */
static struct step *add_estimate(struct heap_tracker *heap_tracker,
                                 struct followed_process *process, const struct event *event,
                                 enum step_cause cause, const struct block *estimate)
{
    g_assert(estimate->is_estimate && estimate->sample_level);
    struct block *entry = live_blocks_claim(&process->blocks, estimate->address);
    if (entry->address)
        heap_tracker_drop_block(heap_tracker, event, cause, entry);
    *entry = *estimate;
    if (!estimate->selected)
        return NULL;
    struct step *step = add_step(heap_tracker, event, cause, STEP_ADDS_BLOCK | STEP_ADDS_ESTIMATE);
    heap_tracker_move_heap(heap_tracker, process, step, estimate);
    return step;
}

static void turn_into_estimate(struct heap_tracker *heap_tracker, struct followed_process *process,
                               const struct event *change, struct block sample)
{
    sample.is_estimate = true;
    struct step *step = add_estimate(heap_tracker, process, change, CAUSE_MODE_CHANGE, &sample);
    if (!step)
        return;
    step->released = sample;
    *rewrite_event(heap_tracker, step) = (struct event){
        .time_ns = change->time_ns,
        .process = change->process,
        .thread = sample.thread,
        .stack = sample.stack,
        .kind = EVENT_LIVE_SAMPLE,
        .flags = (uint8_t)(sample.sample_level << EVENT_SAMPLE_SHIFT),
        .block = {.address = sample.address, .size = sample.size},
    };
}

void heap_tracker_keep_only_samples(struct heap_tracker *heap_tracker,
                                    struct followed_process *process, const struct event *change)
{
    g_autoptr(GArray) samples = remove_blocks(heap_tracker, process, change, CAUSE_MODE_CHANGE);
    for (guint i = 0; has_been_sampled(process) && process->mode != MODE_HEAP && i < samples->len;
         i++)
        turn_into_estimate(heap_tracker, process, change, g_array_index(samples, struct block, i));
}

void heap_tracker_take_live_sample(struct heap_tracker *heap_tracker,
                                   struct followed_process *process, const struct event *event,
                                   bool thread_taken)
{
    if (!event->block.address)
        heap_tracker_deliver(heap_tracker); /* while the trust in the earlier steps holds */
    process->coverage.modes |= 1U << MODE_SAMPLED;
    if (!event->block.address) {
        g_array_unref(remove_blocks(heap_tracker, process, event, CAUSE_LIVE_SAMPLES));
        process->coverage.samples_are_whole = true;
        add_step(heap_tracker, event, CAUSE_LIVE_SAMPLES, 0);
    } else if (event_sample_level(event)) {
        bool selected = thread_taken && is_wanted(heap_tracker, event->block.address,
                                                  event->block.size, event->stack);
        struct block sample;
        fill_block(&sample, event, selected, true);
        add_estimate(heap_tracker, process, event, CAUSE_LIVE_SAMPLES, &sample);
    }
}
