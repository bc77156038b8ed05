/* A heap profile in pprof's format: a gzipped protocol buffer. */
#pragma once

#include "reader/analyses/site_totals.h"
#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* Writes SITES_OF_HEAP_LABELLED as they stand, between batches or after the stream has finished.
 * `stats` are those of the same moment. What is in use is what is held now if `at_present`;
 * otherwise it takes in what each process held at its end. Where that is unknown, its sample types
 * are left out. */
void print_pprof(struct output *out, const struct site_totals *sites, const struct stats *stats,
                 struct symbols *symbols, bool at_present);
