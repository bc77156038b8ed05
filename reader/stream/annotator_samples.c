/* The heap of a process that does not record every call. It holds only samples, each standing for
 * the blocks that were passed over, since the frees of the others would not be seen. */
#include "reader/stream/annotator.h"

/* Adds the block of an EVENT_RECALL, and returns the flags of its step. */
static unsigned add_estimate(struct annotator *annotator, struct followed_process *process,
                             const struct event *event, bool selected)
{
    struct block *slot = live_blocks_claim(&process->blocks, event->block.address);
    if (slot->address)
        add_removal(annotator, event, STEP_REMOVES_BLOCK, slot);
    fill_block(slot, event, selected, true);
    return selected ? STEP_ADDS_BLOCK | STEP_ADDS_ESTIMATE : 0;
}

static void turn_into_estimate(struct annotator *annotator, struct followed_process *process,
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
    unsigned flags = add_estimate(annotator, process, &recall, sample->selected);
    if (flags) {
        struct step *step = add_step(annotator, NULL, flags);
        step->event = &annotator->rewritten[step - annotator->steps];
        annotator->rewritten[step - annotator->steps] = recall;
    }
}

/* Returns the samples among the blocks that it removed. */
static GArray *remove_blocks(struct annotator *annotator, struct followed_process *process,
                             const struct event *cause, bool estimates_too)
{
    GArray *samples = g_array_new(false, false, sizeof(struct block));
    for (size_t i = 0; i < process->blocks.entry_count; i++) {
        struct block block = process->blocks.entries[i];
        if (!block.address || (block.is_estimate && !estimates_too))
            continue;
        live_blocks_take(&process->blocks, block.address, &block);
        add_removal(annotator, cause, STEP_REMOVES_BLOCK, &block);
        if (block.sample_level)
            g_array_append_val(samples, block);
    }
    return samples;
}

void annotator_keep_only_samples(struct annotator *annotator, struct followed_process *process,
                                 const struct event *cause)
{
    /* All go before any comes back, or the heap would pass a peak that it never had. */
    g_autoptr(GArray) samples = remove_blocks(annotator, process, cause, false);
    for (guint i = 0; has_been_sampled(process) && i < samples->len; i++)
        turn_into_estimate(annotator, process, cause, &g_array_index(samples, struct block, i));
}

void annotator_take_recall(struct annotator *annotator, struct followed_process *process,
                           const struct event *event, bool thread_taken)
{
    process->coverage.modes |= 1U << MODE_SAMPLED;
    annotator->has_estimates = true;
    if (!event->block.address) {
        g_array_unref(remove_blocks(annotator, process, event, true));
        process->coverage.samples_are_whole = true;
        return;
    }
    bool selected = thread_taken && is_wanted(annotator, event->block.size, event->stack);
    unsigned flags =
        event_sample_level(event) ? add_estimate(annotator, process, event, selected) : 0;
    if (flags)
        add_step(annotator, event, flags);
}

void annotator_give_sample_intervals(struct annotator *annotator)
{
    for (struct step *step = annotator->steps; step < annotator->steps + annotator->step_count;
         step++)
        if (step->flags & (STEP_ALLOCATION | STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK))
            step->sample_bytes =
                trace_process(annotator->trace, step->event->process)->sample_bytes;
}
