/* The output of `stats --json`. */
#pragma once

#include "reader/analyses/blocks/bad_frees.h"
#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* One object on one line. */
void print_stats_json(struct output *out, const struct stats *stats,
                      const struct bad_frees *bad_frees);

/* The same without its lists, and with the time and the present levels, for one tick. */
void print_stats_tick_json(struct output *out, const struct stats *stats);
