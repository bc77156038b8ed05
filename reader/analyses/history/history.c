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

/* Visiting every stack at each new peak would be quadratic. Instead a cell notices, when it is next
 * used, that its slice's peak has risen, and so that all its changes came before that. */
static inline void update_cell(const struct history *history, struct activity_cell *cell)
{
    uint32_t rises = history->peaks[cell->slice].rises;
    if (cell->rises != rises)
        cell->since_peak = (struct amount){0};
    cell->rises = rises;
}

/* Of a slice and the one that it is about to be merged with. */
static uint32_t slice_with_higher_peak(const struct history *history, uint32_t slice)
{
    uint32_t early = slice & ~1U;
    return early + (history->peaks[early + 1].bytes > history->peaks[early].bytes);
}

/* Makes each cell's `since_peak` count from the peak of its pair of slices. */
static void refer_to_peaks_of_pairs(const struct history *history, struct activity *activity)
{
    for (uint32_t i = 0; i < activity->count; i++) {
        struct activity_cell *cell = &activity->cells[i];
        uint32_t higher = slice_with_higher_peak(history, cell->slice);
        update_cell(history, cell);
        if (cell->slice != higher)
            cell->since_peak = cell->slice > higher ? cell->change : (struct amount){0};
        cell->rises = history->peaks[higher].rises;
    }
}

static void merge_pairs(struct history *history)
{
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        refer_to_peaks_of_pairs(history, site_table_at(&history->stacks, i));
    for_each_activity(history, activity_merge_pairs);
    for (size_t i = 0; i < MOST_SLICES / 2; i++) {
        history->peaks[i] = history->peaks[slice_with_higher_peak(history, (uint32_t)(2 * i))];
        history->blocks[i] = history->blocks[2 * i];
        add_blocks(&history->blocks[i], &history->blocks[2 * i + 1]);
    }
    memset(history->blocks + MOST_SLICES / 2, 0, sizeof history->blocks / 2);
    history->present /= 2;
}

/* Each slice begins with what the one before left, as its peak so far. */
static void open_slices(struct history *history, uint64_t time_ns)
{
    while (history->present < slice_at(history->slicing, time_ns)) {
        if (history->present == MOST_SLICES - 1) {
            history->slicing.doublings++;
            merge_pairs(history);
            continue;
        }
        uint64_t start_ns = slice_start_ns(history->slicing, ++history->present);
        history->peaks[history->present] = (struct slice_peak){history->heap_bytes, start_ns, 0};
    }
}

/* Returns the slice of `time_ns`, which is before the present one if the event comes late. */
static inline uint32_t reach(struct history *history, uint64_t time_ns)
{
    if (G_UNLIKELY(slice_at(history->slicing, time_ns) > history->present))
        open_slices(history, time_ns);
    return (uint32_t)slice_at(history->slicing, time_ns);
}

static inline void set_peak(struct history *history, uint64_t time_ns)
{
    struct slice_peak *peak = &history->peaks[history->present];
    *peak = (struct slice_peak){history->heap_bytes, time_ns, peak->rises + 1};
}

/* The heap changes in the order of the steps, as in the timeline, so always in the present. */
static inline void change_heap(struct history *history, struct activity *stack,
                               struct amount change)
{
    struct activity_cell *cell = activity_at(stack, history->present);
    update_cell(history, cell);
    amount_add(&cell->change, change);
    amount_add(&cell->since_peak, change);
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
    struct amount amount = step->removed;
    struct activity *activity = site_table_get(&history->stacks, block->stack);
    change_heap(history, activity, (struct amount){-amount.bytes, -amount.blocks});
    if (step_is_left_over(step) || block->time_ns < history->slicing.origin_ns)
        return;
    uint32_t birth = (uint32_t)MIN(slice_at(history->slicing, block->time_ns), slice);
    amount_subtract(&activity_at(activity, birth)->alive, amount);
    if (step_ends_life(step))
        history->blocks[birth].lifetimes[decade_of(step->event->time_ns - block->time_ns)] +=
            amount.blocks;
}

static void count_addition(struct history *history, const struct step *step, uint32_t slice)
{
    const struct event *event = step->event;
    struct amount amount = step->added;
    struct activity *activity = site_table_get(&history->stacks, event->stack);
    change_heap(history, activity, amount);
    if (history->heap_bytes > history->peaks[history->present].bytes)
        set_peak(history, event->time_ns);
    if (step_birth_ns(step) >= history->slicing.origin_ns) {
        uint32_t birth = (uint32_t)MIN(slice_at(history->slicing, step_birth_ns(step)), slice);
        amount_add(&activity_at(activity, birth)->alive, amount);
    }
    if (!(step->flags & STEP_SHOWN))
        return;
    amount_add(&activity_at(activity, slice)->allocated, amount);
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
        if (step->flags & STEP_CHANGES_HEAP)
            history->heap_bytes = step->levels.all;
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(history, step, slice);
        if (step->flags & STEP_ADDS_BLOCK)
            count_addition(history, step, slice);
        if (G_UNLIKELY(step->flags & STEP_OPENS_WINDOW))
            set_peak(history, step->event->time_ns);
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
    reach(history, stream_times(history->stream).to_ns);
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++) {
        const struct activity *activity = site_table_at(&history->stacks, i);
        for (uint32_t c = 0; c < activity->count; c++)
            update_cell(history, &activity->cells[c]);
    }
    return history->present + 1;
}
