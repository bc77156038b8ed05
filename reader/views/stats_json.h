#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* One object on one line. */
void print_stats_json(struct output *out, const struct stats *stats);

/* The same without its lists, and with the time and the present levels, for one tick. */
void print_stats_tick_json(struct output *out, const struct stats *stats);
