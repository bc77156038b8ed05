/* The heap of a process that does not record every call. It holds only samples, each standing for
 * the blocks that were passed over, since the frees of the others would not be seen. */
#include "reader/stream/heap_tracker.h"

/* Adds the block of an EVENT_RECALL, and returns the flags of its step. */
static unsigned add_estimate(struct heap_tracker *heap_tracker, struct followed_process *process,
                             const struct event *event, bool selected)
{
    struct block *slot = live_blocks_claim(&process->blocks, event->block.address);
    if (slot->address)
        add_removal(heap_tracker, event, STEP_REMOVES_BLOCK, slot);
    fill_block(slot, event, selected, true);
    return selected ? STEP_ADDS_BLOCK | STEP_ADDS_ESTIMATE : 0;
}

static void turn_into_estimate(struct heap_tracker *heap_tracker, struct followed_process *process,
                               const struct event *cause, const struct block *sample)
{
    struct event recall = {
        .time_ns = cause->time_ns,
        .process = cause->process,
        .thread = sample->thread,
        .stack = sample->stack,
        .kind = EVENT_RECALL,
        .flags = (uint8_t)(sample->sample_level << EVENT_SAMPLE_SHIFT),
        .block = {.address = sample->address, .size = sample->size},
    };
    unsigned flags = add_estimate(heap_tracker, process, &recall, sample->selected);
    if (flags) {
        struct step *step = add_step(heap_tracker, NULL, flags);
        step->event = &heap_tracker->rewritten[step - heap_tracker->steps];
        heap_tracker->rewritten[step - heap_tracker->steps] = recall;
    }
}

/* Returns the samples among the blocks that it removed. */
static GArray *remove_blocks(struct heap_tracker *heap_tracker, struct followed_process *process,
                             const struct event *cause, bool estimates_too)
{
    GArray *samples = g_array_new(false, false, sizeof(struct block));
    for (size_t i = 0; i < process->blocks.entry_count; i++) {
        struct block block = process->blocks.entries[i];
        if (!block.address || (block.is_estimate && !estimates_too))
            continue;
        live_blocks_take(&process->blocks, block.address, &block);
        add_removal(heap_tracker, cause, STEP_REMOVES_BLOCK, &block);
        if (block.sample_level)
            g_array_append_val(samples, block);
    }
    return samples;
}

void heap_tracker_keep_only_samples(struct heap_tracker *heap_tracker,
                                    struct followed_process *process, const struct event *cause)
{
    /* All go before any comes back, or the heap would pass a peak that it never had. */
    g_autoptr(GArray) samples = remove_blocks(heap_tracker, process, cause, false);
    for (guint i = 0; has_been_sampled(process) && i < samples->len; i++)
        turn_into_estimate(heap_tracker, process, cause, &g_array_index(samples, struct block, i));
}

void heap_tracker_take_recall(struct heap_tracker *heap_tracker, struct followed_process *process,
                              const struct event *event, bool thread_taken)
{
    process->coverage.modes |= 1U << MODE_SAMPLED;
    heap_tracker->has_estimates = true;
    if (!event->block.address) {
        g_array_unref(remove_blocks(heap_tracker, process, event, true));
        process->coverage.samples_are_whole = true;
        return;
    }
    bool selected = thread_taken && is_wanted(heap_tracker, event->block.size, event->stack);
    unsigned flags =
        event_sample_level(event) ? add_estimate(heap_tracker, process, event, selected) : 0;
    if (flags)
        add_step(heap_tracker, event, flags);
}

void heap_tracker_give_sample_intervals(struct heap_tracker *heap_tracker)
{
    for (struct step *step = heap_tracker->steps;
         step < heap_tracker->steps + heap_tracker->step_count; step++)
        if (step->flags & (STEP_ALLOCATION | STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK))
            step->sample_bytes =
                trace_process(heap_tracker->trace, step->event->process)->sample_bytes;
}
