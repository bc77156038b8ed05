/* `stats --interval` as text: a row for each tick. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* Set `out`, and leave the rest zero. */
struct tick_table {
    struct output *out;
    bool has_heading;
    uint64_t previous_ns; /* 0 before the first tick */
    struct figures previous;
};

/* Calls are given as rates since the previous tick, and memory as it is now. */
void print_tick_row(struct tick_table *table, const struct stats *stats);

/* Takes a tick as the base of the next one's rates, without printing it. */
void skip_tick_row(struct tick_table *table, const struct stats *stats);
