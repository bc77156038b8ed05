/* What each stack held over time, in a fixed space for each. It can be told of every call, or, as
 * from a ledger, of the net change now and then.
 *
 * Time is cut into epochs, which are merged in pairs when they run out. Of each, a stack keeps its
 * floor: the least that it held. Blocks that come and go leave the floor alone, a cache raises it
 * for a while, and a leak raises it to the end.
 *
 * A stack's only block may be freed and then allocated anew. If the stack has held something for
 * most of its time, that is a resize, and the gap is bridged: the floors keep the old block. They
 * are cleared if the gap turns out too long. */
#pragma once

#include "reader/analyses/amount.h"
#include "reader/analyses/site_table.h"
#include "reader/base/owner.h"

enum { MOST_EPOCHS = 32 };

struct epoch_level {
    struct amount floor;
    uint64_t first_bytes; /* held as it began. Unlike floors, these add up over stacks */
    bool is_bridged;      /* the floor has a block that the whole's floor lacks */
};

struct stack_levels {
    struct amount held;
    struct epoch_level open;
    struct epoch_level *closed; /* by epoch; NULL while every floor is zero */
    uint64_t additions;

    uint64_t turned_ns;     /* when it last became empty, or ceased to be */
    int64_t lead_ns;        /* how much longer it had by then held something than nothing */
    uint64_t bridged_bytes; /* of the block that it is taken to hold while it is empty, or 0 */

    /* For a past of which only the surviving blocks are known. */
    bool has_live_samples;
    int64_t calls_gained; /* its allocations that were seen, less their frees */
};

struct level_history {
    struct site_table stacks; /* struct stack_levels */
    struct stack_levels whole;
    bool busy[MOST_EPOCHS]; /* something was allocated */
    unsigned closed_count;
    uint64_t start_ns, epoch_ns;
    uint64_t next_epoch_ns; /* 0 until it has started */
    uint64_t present_ns;    /* nothing has changed up to here; 0 if that is the open epoch */
};

void level_history_init(struct owner *owner, struct level_history *history);
void level_history_empty(struct level_history *history);
void level_history_copy(struct level_history *empty, const struct level_history *history);

/* Call before each change, with times that never decrease. The first epoch begins at `start_ns`;
 * what changes earlier counts in it. */
void level_history_reach(struct level_history *history, uint64_t start_ns, uint64_t time_ns);

/* Nothing has changed from `last_change_ns` to `present_ns`. Closes only the epochs that it takes
 * for that change to show in a floor, so that a long quiet does not blur the past. */
void level_history_rest(struct level_history *history, uint64_t last_change_ns,
                        uint64_t present_ns);

/* For the functions below. */
void level_history_clear_bridge(const struct level_history *history, struct stack_levels *levels);

static inline int64_t stack_levels_since_turn(const struct stack_levels *levels, uint64_t time_ns)
{
    return levels->turned_ns ? (int64_t)(time_ns - levels->turned_ns) : 0;
}

static inline void stack_levels_lower_floor(struct stack_levels *levels)
{
    if (levels->held.bytes < levels->open.floor.bytes && !levels->bridged_bytes)
        levels->open.floor = levels->held;
}

static inline void stack_levels_end_gap(const struct level_history *history,
                                        struct stack_levels *levels, uint64_t time_ns)
{
    levels->lead_ns -= stack_levels_since_turn(levels, time_ns);
    if (levels->bridged_bytes && levels->lead_ns < 0)
        level_history_clear_bridge(history, levels);
    levels->bridged_bytes = 0;
    levels->turned_ns = time_ns;
}

static inline void stack_levels_begin_gap(struct stack_levels *levels, struct amount last,
                                          uint64_t time_ns)
{
    levels->lead_ns += stack_levels_since_turn(levels, time_ns);
    levels->turned_ns = time_ns;
    if (last.blocks == 1 && levels->lead_ns > 0) {
        levels->bridged_bytes = last.bytes;
        levels->open.is_bridged = true;
    }
}

/* Each returns the stack's record, which the next call may move. */
static inline struct stack_levels *level_history_add(struct level_history *history, uint32_t stack,
                                                     struct amount amount, uint64_t time_ns)
{
    struct stack_levels *levels = site_table_get(&history->stacks, stack);
    bool ends_gap = !levels->held.bytes && amount.bytes;
    levels->additions++;
    amount_add(&levels->held, amount);
    amount_add(&history->whole.held, amount);
    history->busy[history->closed_count] = true;
    if (ends_gap) {
        /* What goes and comes at one moment is estimated anew, and only part of it is back yet. */
        bool was_bridged = levels->bridged_bytes && time_ns > levels->turned_ns;
        stack_levels_end_gap(history, levels, time_ns);
        if (was_bridged)
            stack_levels_lower_floor(levels);
    }
    return levels;
}

/* What `comes_back` at once, in another form, leaves the floors alone. */
static inline struct stack_levels *level_history_remove(struct level_history *history,
                                                        uint32_t stack, struct amount amount,
                                                        bool comes_back, uint64_t time_ns)
{
    struct stack_levels *levels = site_table_get(&history->stacks, stack);
    amount_subtract(&levels->held, amount);
    amount_subtract(&history->whole.held, amount);
    if (!levels->held.bytes && amount.bytes)
        stack_levels_begin_gap(levels, amount, time_ns);
    if (!comes_back) {
        stack_levels_lower_floor(levels);
        stack_levels_lower_floor(&history->whole);
    }
    return levels;
}
