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

static void merge_in_pairs(struct epoch_level *epochs)
{
    for (size_t i = 0; i < MOST_EPOCHS / 2; i++) {
        struct amount second_floor = epochs[2 * i + 1].floor;
        epochs[i] = epochs[2 * i];
        if (second_floor.bytes < epochs[i].floor.bytes)
            epochs[i].floor = second_floor;
    }
}

/* A lone block that is freed before a larger one is allocated has been resized, as by `realloc`. */
static bool was_replaced(const struct stack_levels *levels)
{
    return !levels->open.floor.bytes && levels->open.first_bytes && levels->held.blocks == 1 &&
           levels->held.bytes >= levels->open.first_bytes;
}

static void close_level(struct stack_levels *levels, unsigned epoch)
{
    if (was_replaced(levels))
        levels->open.floor = (struct amount){levels->open.first_bytes, 1};
    if (levels->open.floor.bytes && !levels->closed)
        levels->closed = g_new0(struct epoch_level, MOST_EPOCHS);
    if (levels->closed) {
        levels->closed[epoch] = levels->open;
        if (epoch == MOST_EPOCHS - 1)
            merge_in_pairs(levels->closed);
    }
    levels->open = (struct epoch_level){levels->held, levels->held.bytes};
}

static void close_epoch(struct level_history *history)
{
    g_assert(history->closed_count < MOST_EPOCHS); /* they are merged as soon as they run out */
    close_level(&history->whole, history->closed_count);
    for (unsigned i = 0; i < site_table_count(&history->stacks); i++)
        close_level(site_table_at(&history->stacks, i), history->closed_count);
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
    if (!history->next_epoch_ns || present_ns <= last_change_ns)
        return;
    uint64_t quiet_ns = MIN(present_ns - last_change_ns, 4 * history->epoch_ns);
    level_history_reach(history, history->start_ns, last_change_ns + quiet_ns);
}
