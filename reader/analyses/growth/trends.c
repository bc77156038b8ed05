#include "reader/analyses/growth/trends.h"

#include "reader/base/containers.h"

static void init_series(struct series *series, struct owner *owner)
{
    level_history_init(owner, &series->history);
    series->unsettled = owned_array(owner, sizeof(uint32_t));
}

void trends_init(struct trends *trends, struct owner *owner)
{
    init_series(&trends->all, owner);
    init_series(&trends->censuses, owner);
}

static void empty_series(struct series *series)
{
    level_history_empty(&series->history);
    g_array_set_size(series->unsettled, 0);
}

void trends_restart(struct trends *trends, uint64_t start_ns)
{
    empty_series(&trends->all);
    empty_series(&trends->censuses);
    trends->start_ns = start_ns;
}

static void copy_series(struct series *empty, const struct series *series)
{
    level_history_copy(&empty->history, &series->history);
    g_array_append_vals(empty->unsettled, series->unsettled->data, series->unsettled->len);
    empty->unsettled_ns = series->unsettled_ns;
    empty->last_step_ns = series->last_step_ns;
}

void trends_copy(struct trends *empty, const struct trends *trends)
{
    copy_series(&empty->all, &trends->all);
    copy_series(&empty->censuses, &trends->censuses);
}

static inline void follow_call(struct level_history *history, const struct step *step)
{
    uint64_t time_ns = step->event->time_ns;
    if (step->flags & (STEP_ADDS_BLOCK | STEP_ADDS_MAPPING)) {
        struct stack_levels *levels =
            level_history_add(history, step->event->stack, step->added, time_ns);
        levels->calls_gained += (step->flags & STEP_ALLOCATION) != 0;
        levels->has_live_samples |= step->cause == CAUSE_LIVE_SAMPLES;
    }
    /* After the addition, so that a realloc makes no dip. An mremap adds in a later step. */
    if (step->flags & (STEP_REMOVES_BLOCK | STEP_REMOVES_MAPPING)) {
        bool comes_back = step_is_reestimate(step) || step->event->call == CALL_MREMAP;
        level_history_remove(history, step->released.stack, step->removed, comes_back, time_ns)
            ->calls_gained -= (step->flags & STEP_FREE) != 0;
    }
}

static void settle_floors(struct series *series)
{
    for (unsigned i = 0; i < series->unsettled->len; i++)
        level_history_remove(&series->history, g_array_index(series->unsettled, uint32_t, i),
                             (struct amount){0}, false, series->unsettled_ns);
    g_array_set_size(series->unsettled, 0);
}

static inline void reach(struct series *series, const struct stream *stream, uint64_t start_ns,
                         uint64_t time_ns)
{
    if (G_UNLIKELY(series->unsettled->len) && time_ns > series->unsettled_ns)
        settle_floors(series);
    if (G_UNLIKELY(time_ns > series->history.next_epoch_ns))
        level_history_reach(&series->history, MAX(start_ns, stream_window_start(stream)), time_ns);
    series->last_step_ns = time_ns;
}

static void fall(struct series *series, uint32_t stack, struct amount amount)
{
    level_history_remove(&series->history, stack, amount, true, series->last_step_ns);
    g_array_append_val(series->unsettled, stack);
    series->unsettled_ns = series->last_step_ns;
}

static void follow_census(struct series *series, const struct event *event)
{
    struct amount change = event_ledger_amount(event);
    const struct stack_levels *levels = site_table_get(&series->history.stacks, event->stack);
    if (!(event->flags & LEDGER_FALLS))
        level_history_add(&series->history, event->stack, change, event->time_ns);
    else if (change.bytes <= levels->held.bytes)
        fall(series, event->stack, change);
}

void trends_follow(struct trends *trends, const struct stream *stream, const struct step *step)
{
    const struct event *event = step->event;
    reach(&trends->all, stream, trends->start_ns, event->time_ns);
    if (G_LIKELY(step->cause != CAUSE_LEDGER)) {
        follow_call(&trends->all.history, step);
        return;
    }
    if (event->kind == EVENT_LEDGER_CENSUS) {
        reach(&trends->censuses, stream, trends->start_ns, event->time_ns);
        follow_census(&trends->censuses, event);
    }
    if (step->flags & STEP_ADDS_BLOCK)
        level_history_add(&trends->all.history, event->stack, step->added, event->time_ns);
    if (step->flags & STEP_REMOVES_BLOCK)
        fall(&trends->all, step->released.stack, step->removed);
}

static struct rising_sites judge_series(struct series *series, const struct judging *judging,
                                        uint64_t present_ns)
{
    settle_floors(series);
    level_history_rest(&series->history, series->last_step_ns, present_ns);
    return find_rising_sites(&series->history, judging);
}

/* A stack that comes to be among the largest seems to rise, but the censuses had it all along. */
static bool only_came_into_view(const struct level_history *censuses,
                                const struct rising_stack *rising)
{
    const struct stack_levels *levels = site_table_find(&censuses->stacks, rising->stack);
    uint64_t early_ns = rising->to_ns - (rising->to_ns - rising->from_ns) / 3;
    uint64_t epoch = (early_ns - MIN(early_ns, censuses->start_ns)) / censuses->epoch_ns;
    return levels && levels->closed && epoch < censuses->closed_count &&
           levels->closed[epoch].floor.bytes + rising->gained.bytes / 20 >= rising->held_bytes;
}

struct rising_sites trends_judge(struct trends *trends, const struct judging *judging,
                                 uint64_t present_ns)
{
    struct rising_sites all = judge_series(&trends->all, judging, present_ns);
    struct judging of_moments = *judging;
    of_moments.moments_until_ns = all.to_ns ? all.to_ns : present_ns;
    struct rising_sites counted = judge_series(&trends->censuses, &of_moments, present_ns);
    /* A reader that has followed the process for long since the censuses has seen every stack. */
    if (!counted.to_ns || counted.to_ns < all.to_ns - (all.to_ns - all.from_ns) / 3) {
        g_array_unref(counted.stacks);
        return all;
    }
    /* What those levels have under no stack, the censuses have by name. */
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    g_hash_table_add(named, GUINT_TO_POINTER(NO_STACK));
    FOR_EACH (const struct rising_stack, stack, counted.stacks)
        g_hash_table_add(named, GUINT_TO_POINTER(stack->stack));
    FOR_EACH (const struct rising_stack, stack, all.stacks)
        if (!g_hash_table_contains(named, GUINT_TO_POINTER(stack->stack)) &&
            !only_came_into_view(&trends->censuses.history, stack))
            g_array_append_vals(counted.stacks, stack, 1);
    g_array_unref(all.stacks);
    counted.from_ns = all.to_ns ? all.from_ns : counted.from_ns;
    counted.to_ns = MAX(counted.to_ns, all.to_ns);
    return counted;
}
