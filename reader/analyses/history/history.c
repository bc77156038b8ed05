#include "reader/analyses/history/history.h"

#include <string.h>

#include "reader/base/containers.h"

static inline struct slice_blocks *blocks_of(struct slice_totals *totals)
{
    if (G_UNLIKELY(!totals->blocks))
        totals->blocks = g_new0(struct slice_blocks, 1);
    return totals->blocks;
}

/* Takes over the blocks of both. */
static struct slice_totals joined(struct slice_totals early, struct slice_totals late)
{
    early.heap_bytes = late.heap_bytes;
    early.highest_rss = MAX(early.highest_rss, late.highest_rss);
    early.frees += late.frees;
    amount_add(&early.allocated, late.allocated);
    for (size_t i = 0; late.blocks && i < SIZE_CLASS_COUNT; i++)
        blocks_of(&early)->sizes[i] += late.blocks->sizes[i];
    for (size_t i = 0; late.blocks && i < LIFETIME_DECADES; i++)
        blocks_of(&early)->lifetimes[i] += late.blocks->lifetimes[i];
    g_free(late.blocks);
    return early;
}

static void for_each_activity(struct history *history, void (*visit)(struct activity *activity))
{
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        visit(site_table_at(&history->stacks, i));
    FOR_EACH (struct activity, each, history->threads)
        visit(each);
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
    if (history->present % 2 == 0) { /* its partner has not been reached */
        history->peaks[history->present + 1] = (struct slice_peak){0};
        history->totals[history->present + 1].heap_bytes = history->heap_bytes;
    }
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        refer_to_peaks_of_pairs(history, site_table_at(&history->stacks, i));
    for_each_activity(history, activity_merge_pairs);
    for (size_t i = 0; i < MOST_SLICES / 2; i++) {
        history->peaks[i] = history->peaks[slice_with_higher_peak(history, (uint32_t)(2 * i))];
        history->totals[i] = joined(history->totals[2 * i], history->totals[2 * i + 1]);
    }
    memset(history->totals + MOST_SLICES / 2, 0, sizeof history->totals / 2);
    history->present /= 2;
}

/* Returns the slice of `time_ns`, for which it makes room. */
static inline uint32_t slice_for(struct history *history, uint64_t time_ns)
{
    while (G_UNLIKELY(slice_at(history->slicing, time_ns) >= MOST_SLICES)) {
        history->slicing.doublings++;
        merge_pairs(history);
    }
    return (uint32_t)slice_at(history->slicing, time_ns);
}

/* Brings the heap to `time_ns`. Each slice begins with what the one before left, as its peak. */
static inline void reach(struct history *history, uint64_t time_ns)
{
    for (uint32_t slice = slice_for(history, time_ns); G_UNLIKELY(history->present < slice);) {
        uint64_t start_ns = slice_start_ns(history->slicing, ++history->present);
        history->peaks[history->present] = (struct slice_peak){history->heap_bytes, start_ns, 0};
        history->totals[history->present].heap_bytes = history->heap_bytes;
        history->totals[history->present].highest_rss = history->rss_bytes;
    }
}

static inline void set_peak(struct history *history, uint64_t time_ns)
{
    struct slice_peak *peak = &history->peaks[history->present];
    *peak = (struct slice_peak){history->heap_bytes, time_ns, peak->rises + 1};
}

/* The heap changes in the order of the steps, so always in the present. */
static inline void change_heap(struct history *history, uint32_t stack, struct amount change)
{
    struct activity_cell *cell =
        activity_at(site_table_get(&history->stacks, stack), history->present);
    update_cell(history, cell);
    amount_add(&cell->change, change);
    amount_add(&cell->since_peak, change);
}

static void count_removal(struct history *history, const struct step *step, uint32_t slice)
{
    const struct block *block = &step->released;
    struct amount amount = step->removed;
    if (step_is_left_over(step) || block->time_ns < history->slicing.origin_ns)
        return;
    uint32_t birth = (uint32_t)MIN(slice_at(history->slicing, block->time_ns), slice);
    amount_subtract(&activity_at(site_table_get(&history->stacks, block->stack), birth)->alive,
                    amount);
    if (step_ends_life(step))
        blocks_of(&history->totals[birth])
            ->lifetimes[lifetime_decade(step->event->time_ns - block->time_ns)] += amount.blocks;
}

static void count_addition(struct history *history, const struct step *step, uint32_t slice)
{
    const struct event *event = step->event;
    struct amount amount = step->added;
    struct activity *activity = site_table_get(&history->stacks, event->stack);
    if (step_birth_ns(step) >= history->slicing.origin_ns) {
        uint32_t birth = (uint32_t)MIN(slice_at(history->slicing, step_birth_ns(step)), slice);
        amount_add(&activity_at(activity, birth)->alive, amount);
    }
    if (!(step->flags & STEP_SHOWN))
        return;
    amount_add(&activity_at(activity, slice)->allocated, amount);
    blocks_of(&history->totals[slice])->sizes[size_class_of(event->block.size)] += amount.blocks;

    if (history->is_of_process)
        return;
    struct activity *thread = array_slot(history->threads, struct activity, event->thread);
    amount_add(&activity_at(thread, slice)->allocated, amount);
}

static inline uint64_t level_of(const struct history *history, const struct step *step)
{
    return history->is_of_process ? step->levels.process : step->levels.all;
}

static void take_rare_step(struct history *history, const struct step *step)
{
    struct slice_totals *totals = &history->totals[history->present];
    if (step->flags & STEP_SETS_RSS) {
        history->rss_bytes = level_of(history, step);
        totals->highest_rss = MAX(totals->highest_rss, history->rss_bytes);
    } else {
        totals->highest_rss = history->rss_bytes;
        set_peak(history, step->event->time_ns);
    }
}

void history_take_heap(void *state, const struct step *steps, size_t count)
{
    struct history *history = state;
    slicing_find_origin(&history->slicing, history->stream);
    for (const struct step *step = steps; step < steps + count; step++) {
        reach(history, step->event->time_ns);
        struct slice_totals *totals = &history->totals[history->present];
        if (step->flags & STEP_CHANGES_HEAP)
            totals->heap_bytes = history->heap_bytes = level_of(history, step);
        if (step->flags & STEP_FREE) /* a sample counts as all that it stands for */
            totals->frees += MAX(step->removed.blocks, step_frees(step));
        if (step->flags & STEP_ALLOCATION)
            amount_add(&totals->allocated, step->added);
        if (step->flags & STEP_REMOVES_BLOCK)
            change_heap(history, step->released.stack,
                        (struct amount){-step->removed.bytes, -step->removed.blocks});
        if (step->flags & STEP_ADDS_BLOCK)
            change_heap(history, step->event->stack, step->added);
        if (history->heap_bytes > history->peaks[history->present].bytes)
            set_peak(history, step->event->time_ns);
        if (G_UNLIKELY(step->flags & (STEP_SETS_RSS | STEP_OPENS_WINDOW)))
            take_rare_step(history, step);
    }
}

/* Beside a ledger, these come before the heap's steps of the same time. So they open no slice. */
void history_take_calls(void *state, const struct step *steps, size_t count)
{
    struct history *history = state;
    slicing_find_origin(&history->slicing, history->stream);
    for (const struct step *step = steps; step < steps + count; step++) {
        uint32_t slice = slice_for(history, step->event->time_ns);
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(history, step, slice);
        if (step->flags & STEP_ADDS_BLOCK)
            count_addition(history, step, slice);
        if (G_UNLIKELY(step->event->kind == EVENT_LOST) && step->event->lost.count)
            history->last_loss_ns = step->event->time_ns;
    }
}

static void follow_merge(void *state, const struct merge *merge)
{
    GArray *threads = ((struct history *)state)->threads;
    g_array_set_size(threads, merge->thread_count);
    for (uint32_t id = 0; id < merge->thread_count; id++) {
        if (!merge_takes_thread(merge, id))
            continue;
        struct activity *own = &g_array_index(threads, struct activity, id);
        activity_add(&g_array_index(threads, struct activity, merge->thread_heirs[id]), own, false);
        activity_clear(own);
    }
}

static struct history *empty_history(struct stream *stream, struct slicing slicing)
{
    struct history *history = g_new0(struct history, 1);
    history->stream = stream;
    history->slicing = slicing;
    site_table_init(&history->stacks, sizeof(struct activity));
    history->threads = g_array_new(false, true, sizeof(struct activity));
    return history;
}

struct history *history_new(struct stream *stream)
{
    struct history *history = empty_history(stream, SLICING_BEFORE_WINDOW);
    stream_add_consumer_of(stream, OF_HEAP_OVER_TIME, history_take_heap, history);
    stream_add_consumer(stream, history_take_calls, history);
    stream_follow_merges(stream, follow_merge, history);
    return own(stream_owner(stream), history, (GDestroyNotify)history_free);
}

struct history *history_new_of_process(const struct history *whole)
{
    struct history *history = empty_history(whole->stream, whole->slicing);
    history->is_of_process = true;
    history->present = whole->present;
    return history;
}

struct history *history_copy_for_process(const struct history *whole)
{
    struct history *copy = history_new_of_process(whole);
    copy->heap_bytes = whole->heap_bytes;
    copy->last_loss_ns = whole->last_loss_ns;
    copy->rss_bytes = whole->rss_bytes;
    memcpy(copy->peaks, whole->peaks, sizeof copy->peaks);
    for (size_t i = 0; i < MOST_SLICES; i++) {
        copy->totals[i] = whole->totals[i];
        copy->totals[i].blocks = g_memdup2(whole->totals[i].blocks, sizeof(struct slice_blocks));
    }
    for (unsigned i = 0; i < site_table_count(&whole->stacks); i++)
        *(struct activity *)site_table_add(&copy->stacks, site_table_stack_at(&whole->stacks, i)) =
            activity_copy(site_table_at(&whole->stacks, i));
    return copy;
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < MOST_SLICES; i++)
        g_free(history->totals[i].blocks);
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
