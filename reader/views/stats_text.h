/* The output of `stats`, as text. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/base/output.h"

/* One screen: the summary, the heap over time, then processes, call sites, threads and sizes. */
void print_stats_text(struct output *out, const struct stats *stats, struct analysis *analysis,
                      const struct site_totals *mappings);
