#include "reader/analyses/growth/level_history.h"

enum { FIRST_EPOCH_NS = 1000 };

static void free_epochs(void *data)
{
    struct level_history *history = data;
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        g_free(((struct stack_levels *)site_table_at(&history->stacks, i))->closed);
    g_free(history->whole.closed);
}

void level_history_init(struct owner *owner, struct level_history *history)
{
    *history = (struct level_history){.epoch_ns = FIRST_EPOCH_NS};
    site_table_init_owned(owner, &history->stacks, sizeof(struct stack_levels));
    own(owner, history, free_epochs);
}

void level_history_empty(struct level_history *history)
{
    free_epochs(history);
    site_table_empty(&history->stacks);
    *history = (struct level_history){.stacks = history->stacks, .epoch_ns = FIRST_EPOCH_NS};
}

static void copy_levels(struct stack_levels *copy, const struct stack_levels *levels)
{
    *copy = *levels;
    copy->closed = g_memdup2(levels->closed, MOST_EPOCHS * sizeof *levels->closed);
}

void level_history_copy(struct level_history *empty, const struct level_history *history)
{
    struct site_table stacks = empty->stacks;
    *empty = *history;
    empty->stacks = stacks;
    copy_levels(&empty->whole, &history->whole);
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        copy_levels(site_table_add(&empty->stacks, site_table_stack_at(&history->stacks, i)),
                    site_table_at(&history->stacks, i));
}

static void merge_in_pairs(struct epoch_level *epochs)
{
    for (size_t i = 0; i < MOST_EPOCHS / 2; i++) {
        struct epoch_level second = epochs[2 * i + 1];
        epochs[i] = epochs[2 * i];
        epochs[i].is_bridged |= second.is_bridged;
        if (second.floor.bytes < epochs[i].floor.bytes)
            epochs[i].floor = second.floor;
    }
}

void level_history_clear_bridge(const struct level_history *history, struct stack_levels *levels)
{
    levels->bridged_bytes = 0;
    levels->open.floor = (struct amount){0};
    if (!levels->closed)
        return;
    /* An epoch includes its end. */
    uint64_t since_ns = MAX(levels->turned_ns, history->start_ns + 1) - history->start_ns - 1;
    for (uint64_t epoch = since_ns / history->epoch_ns; epoch < history->closed_count; epoch++)
        levels->closed[epoch].floor = (struct amount){0};
}

static void close_level(const struct level_history *history, struct stack_levels *levels)
{
    unsigned epoch = history->closed_count;
    if (levels->bridged_bytes &&
        stack_levels_since_turn(levels, history->next_epoch_ns) > levels->lead_ns)
        level_history_clear_bridge(history, levels);
    if (levels->open.floor.bytes && !levels->closed)
        levels->closed = g_new0(struct epoch_level, MOST_EPOCHS);
    if (levels->closed) {
        levels->closed[epoch] = levels->open;
        if (epoch == MOST_EPOCHS - 1)
            merge_in_pairs(levels->closed);
    }
    levels->open = (struct epoch_level){.floor = levels->held, .first_bytes = levels->held.bytes};
    if (levels->bridged_bytes)
        levels->open = (struct epoch_level){{levels->bridged_bytes, 1}, .is_bridged = true};
}

static void close_epoch(struct level_history *history)
{
    g_assert(history->closed_count < MOST_EPOCHS); /* they are merged as soon as they run out */
    close_level(history, &history->whole);
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        close_level(history, site_table_at(&history->stacks, i));
    if (++history->closed_count == MOST_EPOCHS) {
        history->closed_count /= 2;
        history->epoch_ns *= 2;
        for (size_t i = 0; i < history->closed_count; i++)
            history->busy[i] = history->busy[2 * i] || history->busy[2 * i + 1];
    }
    history->busy[history->closed_count] = false;
    history->next_epoch_ns += MIN(history->epoch_ns, UINT64_MAX - history->next_epoch_ns);
}

void level_history_reach(struct level_history *history, uint64_t start_ns, uint64_t time_ns)
{
    if (!history->next_epoch_ns) {
        if (time_ns < start_ns)
            return;
        history->start_ns = start_ns;
        history->next_epoch_ns = start_ns + history->epoch_ns;
    }
    while (history->next_epoch_ns < time_ns)
        close_epoch(history);
}

void level_history_rest(struct level_history *history, uint64_t last_change_ns, uint64_t present_ns)
{
    history->present_ns = present_ns;
    if (!history->next_epoch_ns)
        return;
    /* A shorter gap may be a resize that is under way, or else is the shutdown. */
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++) {
        struct stack_levels *levels = site_table_at(&history->stacks, i);
        if (levels->bridged_bytes && present_ns > levels->turned_ns + history->epoch_ns)
            level_history_clear_bridge(history, levels);
    }
    if (present_ns <= last_change_ns)
        return;
    uint64_t quiet_ns = MIN(present_ns - last_change_ns, 4 * history->epoch_ns);
    level_history_reach(history, history->start_ns, last_change_ns + quiet_ns);
}
