#include "reader/analyses/growth/late_mappings.h"

void late_mappings_init(struct late_mappings *late, struct stream *stream)
{
    *late = (struct late_mappings){.stream = stream};
    level_history_init(stream_owner(stream), &late->history);
    late->forgotten_epoch_ns = late->history.epoch_ns;
}

static void merge_as_the_history_has(struct late_mappings *late)
{
    for (; late->forgotten_epoch_ns < late->history.epoch_ns; late->forgotten_epoch_ns *= 2)
        for (size_t i = 0; i < MOST_EPOCHS; i++)
            late->forgotten[i] =
                i < MOST_EPOCHS / 2 ? late->forgotten[2 * i] + late->forgotten[2 * i + 1] : 0;
}

/* An unmapping has a step for each known piece, and then one for the whole call. */
static int64_t forgotten_in(const struct step *step)
{
    const struct event *event = step->event;
    if (event->call == CALL_MREMAP || step->flags & STEP_ADDS_MAPPING)
        return 0;
    if (event->kind != EVENT_UNMAP)
        return step->flags & STEP_REMOVES_MAPPING ? 0 : -(int64_t)event->mapping.size;
    return step->flags & STEP_REMOVES_MAPPING ? -(int64_t)step->removed.bytes
                                              : (int64_t)event->mapping.size;
}

bool late_mappings_take(struct late_mappings *late, const struct step *step)
{
    const struct event *event = step->event;
    uint64_t lost_ns = stream_coverage(late->stream, event->process).mappings_lost_ns;
    if (!lost_ns)
        return false;
    level_history_reach(&late->history, lost_ns, event->time_ns);
    merge_as_the_history_has(late);
    late->forgotten[late->history.closed_count] += forgotten_in(step);
    bool adds = step->flags & STEP_ADDS_MAPPING;
    if (!(step->flags & STEP_CHANGES_MAPPED) ||
        (adds ? event->time_ns : step->released.time_ns) <= lost_ns)
        return false;

    if (adds)
        level_history_add(&late->history, event->stack, step->added, event->time_ns);
    else
        level_history_remove(&late->history, step->released.stack, step->removed,
                             event->call == CALL_MREMAP, event->time_ns);
    late->last_step_ns = event->time_ns;
    return true;
}

bool late_mappings_find_rising(struct late_mappings *late, struct folding *folding,
                               struct rising_sites *result)
{
    level_history_rest(&late->history, late->last_step_ns, stream_times(late->stream).to_ns);
    /* A filter hides the unmappings whose sites are not known. */
    if (filter_thins_calls(stream_filter(late->stream)) ||
        !find_rising_sites(&late->history, (struct forgotten_past){0}, 0, folding, result))
        return false;
    /* A steady cache seems to gain as much as it gives back of what it mapped before the loss. */
    merge_as_the_history_has(late);
    int64_t forgotten = 0;
    for (uint64_t i = 0; i < (result->to_ns - late->history.start_ns) / late->history.epoch_ns; i++)
        forgotten += late->forgotten[i];
    for (unsigned i = result->stacks->len; i-- > 0;)
        if ((int64_t)g_array_index(result->stacks, struct rising_stack, i).gained.bytes / 2 <=
            forgotten)
            g_array_remove_index_fast(result->stacks, i);
    return true;
}
