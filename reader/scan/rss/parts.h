/* Sorts one process's resident pages into the parts of its RSS, without stopping it. */
#pragma once

#include "reader/model/rss_parts.h"
#include "reader/scan/rss/heap.h"
#include "reader/scan/rss/pages.h"

/* A range in which the program's own mappings lie, private or shared. */
struct mapped_range {
    uint64_t start, end, resident_bytes;
};

struct process_rss {
    struct ring_reader *reader;
    unsigned doubts; /* enum rss_doubt */
    uint64_t bytes[RSS_PART_COUNT];
    struct resident_heap heap;
    GArray *mapped; /* struct mapped_range, by address */
};

/* `parent` is the process that it is a fork of, if that was measured; it gains what the fork has
 * copied of its blocks. `given` is as for page_runs_read(). Whatever this returns, `rss` must be
 * cleared. */
bool process_rss_measure(struct process_rss *rss, struct ring_reader *reader,
                         struct process_rss *parent, struct given_pages *given, GError **error);
void process_rss_clear(struct process_rss *rss);
