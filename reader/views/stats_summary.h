/* The first lines of `stats`, which `record` prints too. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* What ran, whether the trace is complete and if not why, and what the filters leave out. */
void print_stats_preamble(struct output *out, const struct stats *stats);

/* That, and the totals and peaks. */
void print_stats_summary(struct output *out, const struct stats *stats);
