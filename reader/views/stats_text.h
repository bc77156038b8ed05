#pragma once

#include "reader/analyses/site_totals.h"
#include "reader/analyses/stats.h"
#include "reader/base/output.h"

struct stats_sites {
    struct site_totals *heap, *mappings;
};

/* One screen: the summary, then processes, call sites, sizes and threads. */
void print_stats_text(struct output *out, const struct stats *stats, struct stats_sites sites,
                      struct symbols *symbols);
