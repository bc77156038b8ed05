/* Measures the RSS of live processes from outside. It is then known between their calls, and for
 * those with threads, which can measure only new highs themselves. */
#pragma once

#include "reader/sources/ring/ring_reader.h"

/* Starts zeroed. */
struct rss_probe {
    uint64_t next_ns, next_sharing_ns; /* when each kind of measurement is due */
    uint64_t tree_bytes;               /* at the last one, with shared pages counted once */
};

/* Measures the processes of `readers` (struct ring_reader), and adds an event
 * at `time_ns` for each figure that has changed. */
void rss_probe_take(struct rss_probe *probe, const GPtrArray *readers, uint64_t time_ns);

/* Measuring is spaced out, so that it takes a small part of the time however much there is to
 * measure. This is when to repeat the work that was done since `began`, by the probe's clock. */
uint64_t rss_probe_next_time(uint64_t began);
uint64_t rss_probe_clock(void);
