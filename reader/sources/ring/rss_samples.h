/* Makes one series of events from a process's own samples of its RSS and those from outside. */
#pragma once

#include "reader/sources/ring/event_buffer.h"
#include "ringbuf/format/layout.h"

struct rss_samples {
    const struct ring_header *header;
    struct event_buffer *events;

    /* These start zeroed. */
    uint64_t last_bytes, last_shared_bytes; /* as delivered */
    bool is_probed;                         /* from outside */
    bool knows_shared;                      /* so the writer's estimate is not needed */
    uint64_t shared_bytes;
};

/* For a sample of the writer's. Its lane has counted that, so it always gives an event. */
void rss_samples_add(struct rss_samples *samples, uint32_t thread, uint64_t bytes);

/* For a sample from outside, which gives an event only if it is news. Returns the bytes that only
 * this process accounts for. */
uint64_t rss_samples_add_probed(struct rss_samples *samples, uint32_t thread, uint64_t bytes);

static inline void rss_samples_set_shared(struct rss_samples *samples, uint64_t bytes)
{
    samples->knows_shared = true;
    samples->shared_bytes = bytes;
}
