#include "reader/analyses/history/history.h"

#include <string.h>

static void add_blocks(struct slice_blocks *sum, const struct slice_blocks *part)
{
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        sum->sizes[i] += part->sizes[i];
    for (size_t i = 0; i < LIFETIME_DECADES; i++)
        sum->lifetimes[i] += part->lifetimes[i];
}

static void for_each_activity(struct history *history, void (*visit)(struct activity *activity))
{
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        visit(site_table_at(&history->stacks, i));
    for (unsigned i = 0; i < history->threads->len; i++)
        visit(&g_array_index(history->threads, struct activity, i));
}

static void merge_pairs(struct history *history)
{
    for_each_activity(history, activity_merge_pairs);
    for (size_t i = 0; i < MOST_SLICES / 2; i++) {
        history->blocks[i] = history->blocks[2 * i];
        add_blocks(&history->blocks[i], &history->blocks[2 * i + 1]);
    }
    memset(history->blocks + MOST_SLICES / 2, 0, sizeof history->blocks / 2);
}

static inline uint32_t reach(struct history *history, uint64_t time_ns)
{
    while (slicing_widen_for(&history->slicing, time_ns))
        merge_pairs(history);
    return (uint32_t)slice_at(history->slicing, time_ns);
}

static unsigned decade_of(uint64_t ns)
{
    unsigned decade = 0;
    for (uint64_t limit = 1000; ns >= limit && decade < LIFETIME_DECADES - 1; limit *= 10)
        decade++;
    return decade;
}

static void count_removal(struct history *history, const struct step *step, uint32_t slice)
{
    const struct block *block = &step->released;
    struct amount amount = amount_removed_by(step);
    struct activity *activity = site_table_get(&history->stacks, block->stack);
    amount_subtract(&activity_at(activity, slice)->change, amount);
    if (step->flags & STEP_LEFT_OVER || block->time_ns < history->slicing.origin_ns)
        return;
    uint32_t birth = (uint32_t)MIN(slice_at(history->slicing, block->time_ns), slice);
    amount_subtract(&activity_at(activity, birth)->alive, amount);
    history->blocks[birth].lifetimes[decade_of(step->event->time_ns - block->time_ns)] +=
        amount.blocks;
}

static void count_addition(struct history *history, const struct step *step, uint32_t slice)
{
    const struct event *event = step->event;
    struct amount amount = amount_added_by(step);
    struct activity_cell *cell = activity_at(site_table_get(&history->stacks, event->stack), slice);
    amount_add(&cell->change, amount);
    if (event->time_ns >= history->slicing.origin_ns)
        amount_add(&cell->alive, amount);
    if (!(step->flags & STEP_SHOWN))
        return;
    amount_add(&cell->allocated, amount);
    history->blocks[slice].sizes[size_class_of(event->block.size)] += amount.blocks;

    if (event->thread >= history->threads->len)
        g_array_set_size(history->threads, event->thread + 1);
    struct activity *thread = &g_array_index(history->threads, struct activity, event->thread);
    amount_add(&activity_at(thread, slice)->allocated, amount);
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct history *history = state;
    slicing_find_origin(&history->slicing, history->stream);
    for (const struct step *step = steps; step < steps + count; step++) {
        uint32_t slice = reach(history, step->event->time_ns);
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(history, step, slice);
        if (step->flags & STEP_ADDS_BLOCK)
            count_addition(history, step, slice);
    }
}

struct history *history_new(struct stream *stream)
{
    struct history *history = g_new0(struct history, 1);
    history->stream = stream;
    history->slicing = SLICING_BEFORE_WINDOW;
    site_table_init(&history->stacks, sizeof(struct activity));
    history->threads = g_array_new(false, true, sizeof(struct activity));
    stream_add_consumer(stream, follow_steps, history);
    return history;
}

void history_free(struct history *history)
{
    for_each_activity(history, activity_clear);
    site_table_clear(&history->stacks);
    g_array_unref(history->threads);
    g_free(history);
}

unsigned history_catch_up(struct history *history)
{
    slicing_find_origin(&history->slicing, history->stream);
    if (!stream_window_is_open(history->stream))
        return 0;
    return reach(history, stream_times(history->stream).to_ns) + 1;
}
