/* Decides when to measure what the RSS of a tree consists of, and turns that into events. */
#pragma once

#include "reader/model/rss_parts.h"
#include "reader/sources/ring/rss_probe.h"

struct rss_watch {
    unsigned goals; /* enum inspection_goal */
    bool follows_peak;

    /* These start zeroed. */
    const GPtrArray *readers; /* struct ring_reader: the source's, once it has called */
    uint64_t count;           /* of measurements */
    uint64_t next_ns, last_ns;
    uint64_t largest_bytes, earlier_bytes; /* as probed: when measured, and the time before this */
    enum rss_occasion occasion;            /* of the one that is due */
    bool was_far_above_heap;
};

/* Ask after each probe, which found `bytes`. `is_last` says that no other will follow. */
bool rss_watch_is_due(struct rss_watch *watch, const GPtrArray *readers, uint64_t bytes,
                      bool is_last);
void rss_watch_measure(struct rss_watch *watch);

/* For a process that waits at its exit. */
void rss_watch_exit(struct rss_watch *watch, struct ring_reader *reader);
