#pragma once

#include "reader/analyses/site_totals.h"
#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* One screen: the summary, then processes, call sites, sizes and threads. */
void print_stats_text(struct output *out, const struct stats *stats,
                      const struct site_totals *sites, struct symbols *symbols);
