/* A heap profile in pprof's format: a gzipped protocol buffer. */
#pragma once

#include "reader/analyses/site_totals.h"
#include "reader/analyses/stats.h"
#include "reader/base/output.h"

#define PPROF_CONTENT_TYPE "application/octet-stream"

struct pprof_sample {
    uint32_t stack;
    struct site_label label;
    struct amount allocated, in_use; /* in a change, a fall wraps around */
};

/* A new array of struct pprof_sample, for SITES_OF_HEAP_LABELLED as they stand. */
GArray *pprof_samples(const struct site_totals *sites, enum site_measure in_use);

/* Turns the samples into their change since `earlier`. */
void pprof_samples_subtract(GArray *samples, const GArray *earlier);

struct pprof_settings {
    bool at_present; /* what is in use is only that of the processes that run */
    bool leads_with_allocations;
    uint64_t change_over_ns; /* or 0 */
};

/* `stats` are those of the same moment as the samples. Where what is in use is unknown, its sample
 * types are left out. */
void print_pprof(struct output *out, const GArray *samples, const struct stats *stats,
                 struct symbols *symbols, struct pprof_settings settings);
