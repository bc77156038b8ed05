/* The call sites of each process by itself. Once a process has ended, only the lists that are large
 * enough to be asked for are kept. */
#pragma once

#include "reader/analyses/site_totals.h"

enum { SITE_MEASURE_COUNT = SITE_LIVE + 1 };

/* A list is kept if its bytes, or for SITE_ALLOCATED its blocks, are more than this. */
struct site_thresholds {
    uint64_t by_measure[SITE_MEASURE_COUNT];
};

/* Becomes a consumer of the stream, which owns it. */
struct process_sites *process_sites_new(struct stream *stream, struct site_thresholds thresholds);

/* A new array of struct site, which is empty if it was not kept. The stream must have finished. */
GArray *process_sites_list(struct process_sites *sites, uint32_t process,
                           enum site_measure measure);
