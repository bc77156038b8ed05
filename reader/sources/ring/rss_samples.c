#include "reader/sources/ring/rss_samples.h"

uint64_t rss_samples_add(struct rss_samples *samples, const struct ring_header *header,
                         struct event_buffer *events, uint32_t thread, uint64_t bytes)
{
    uint64_t shared = samples->knows_shared ? samples->shared_bytes : header->shared_rss_bytes;
    shared = MIN(shared, bytes);
    bool is_news = bytes ? bytes != samples->last_bytes || shared != samples->last_shared_bytes
                         : !samples->is_probed;
    if (is_news) {
        struct event *event = event_buffer_add(events, EVENT_RSS, thread);
        event->rss.bytes = samples->last_bytes = bytes;
        event->rss.shared_bytes = samples->last_shared_bytes = shared;
    }
    return bytes - shared;
}
