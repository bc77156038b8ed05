/* Measures a live process's RSS from outside, so that it is known between the process's calls. */
#pragma once

#include "reader/sources/ring/ring_file.h"

/* Starts zeroed. */
struct rss_probe {
    uint64_t taken_ns, last_bytes;
};

/* The RSS of the ring's writer, without the ring. False if no measurement is due, or none can be
 * made, or it has not changed. */
bool rss_probe_take(struct rss_probe *probe, struct ring_file *file, uint64_t now_ns,
                    uint64_t *bytes);
