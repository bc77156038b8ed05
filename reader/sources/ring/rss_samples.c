#include "reader/sources/ring/rss_samples.h"

static uint64_t shared_part(const struct rss_samples *samples, uint64_t bytes)
{
    uint64_t shared =
        samples->knows_shared ? samples->shared_bytes : samples->header->shared_rss_bytes;
    return MIN(shared, bytes);
}

void rss_samples_add(struct rss_samples *samples, uint32_t thread, uint64_t bytes)
{
    struct event *event = event_buffer_add(samples->events, EVENT_RSS, thread);
    event->flags = samples->knows_shared ? EVENT_SHARING_MEASURED : 0;
    event->rss.bytes = samples->last_bytes = bytes;
    event->rss.shared_bytes = samples->last_shared_bytes = shared_part(samples, bytes);
}

uint64_t rss_samples_add_probed(struct rss_samples *samples, uint32_t thread, uint64_t bytes)
{
    uint64_t shared = shared_part(samples, bytes);
    samples->is_probed = true;
    if (bytes && (bytes != samples->last_bytes || shared != samples->last_shared_bytes))
        rss_samples_add(samples, thread, bytes);
    return bytes - shared;
}
