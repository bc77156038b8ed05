/* Turns a source's events into steps, and hands them to any number of consumers.
 *
 * It keeps each process's live blocks and mappings, so its memory grows with those and not with
 * the number of events. */
#pragma once

#include "reader/base/owner.h"
#include "reader/stream/consumers.h"
#include "reader/stream/filter.h"
#include "reader/stream/gauge.h"
#include "reader/stream/merge.h"
#include "reader/stream/rss_splits.h"
#include "reader/stream/spans.h"
#include "reader/stream/step.h"
#include "reader/stream/trust.h"

struct stream;

/* A NULL `filter` takes everything. The trace and the filter must outlast the stream. */
struct stream *stream_new(struct trace *trace, struct filter *filter);
void stream_free(struct stream *stream);

/* Consumers come from this, so that none can be gone while the stream still calls it. They are
 * freed with the stream, and must not use it then. */
struct owner *stream_owner(const struct stream *stream);

/* Consumers of one kind are called in the order in which they were added. The first adds one of
 * single calls. */
void stream_add_consumer(struct stream *stream, step_consumer *consume, void *state);
void stream_add_consumer_of(struct stream *stream, enum consumer_kind kind, step_consumer *consume,
                            void *state);

/* Gives the steps their spans and tasks. The observer, which is copied, sees each batch before the
 * consumers do; its state must last until the stream has finished. */
void stream_follow_spans(struct stream *stream, const struct span_observer *observer);

/* Calls `tick` at each multiple of `interval_ns` after the start that lies within the window and
 * after `earliest_ns`, when consumers have had exactly the events up to that time. */
typedef void stream_ticker(void *state, uint64_t time_ns);
void stream_set_ticker(struct stream *stream, uint64_t interval_ns, uint64_t earliest_ns,
                       stream_ticker *tick, void *state);

/* Consumers have had all of the events when this returns, but for those that --older-than holds
 * back: stream_drain() delivers them, when no more will come. */
void stream_feed(struct stream *stream, const struct event *events, size_t count);
void stream_drain(struct stream *stream);

/* Lets time pass without events, up to a live source's `reached_ns`, if a process runs. */
void stream_reach(struct stream *stream, uint64_t time_ns);

/* Call once, after the last event: what the remaining processes hold is left over, and the spans
 * that are still open end. */
void stream_finish(struct stream *stream);

struct trace *stream_trace(const struct stream *stream);
struct filter *stream_filter(const struct stream *stream);
struct coverage stream_coverage(const struct stream *stream, uint32_t process);

/* In the figures of one process, and in sums over all the selected ones. A loss or a change of mode
 * begins a batch, so this holds for all the steps that a consumer is given. */
struct trust stream_process_trust(const struct stream *stream, uint32_t process);
struct trust stream_trust(const struct stream *stream);

/* The same for consumers of the heap, who may have had a ledger in place of missing calls. */
struct trust stream_process_heap_trust(const struct stream *stream, uint32_t process);
struct trust stream_heap_trust(const struct stream *stream);

/* The selected memory now, and its peaks within the window. What has ended holds nothing. A
 * consumer finds these as they are after its whole batch; each step has the `levels` of its own
 * moment. */
struct memory_gauges stream_memory(const struct stream *stream);
struct memory_gauges stream_process_memory(const struct stream *stream, uint32_t process);

/* For a finished stream that was spared its calls. NO_ID stands for all processes together. */
void stream_set_heap(struct stream *stream, uint32_t process, struct gauge heap);

/* How far the peak RSS of all selected processes can be from the truth, since some only guessed at
 * the pages that they share; 0 if that hardly matters. One of them is known to have reached
 * `largest_bytes`, which may have been between samples. */
uint64_t stream_peak_rss_margin(const struct stream *stream, uint64_t largest_bytes);

/* What the selected processes' RSS was found to consist of, within the window. */
const struct rss_splits *stream_rss_splits(const struct stream *stream);

/* Whether the filter takes a thread that the stream has seen. */
bool stream_takes_thread(const struct stream *stream, uint32_t thread);

/* The part of the window that has passed, and the start from which users' times count. All are 0
 * before the first event. */
struct stream_times {
    uint64_t start_ns, from_ns, to_ns;
};
struct stream_times stream_times(const struct stream *stream);

/* Rises whenever consumers may have more to show. The time alone does not: an event may be late. */
uint64_t stream_version(const struct stream *stream);

/* When the window opens, even if that is still to come. */
uint64_t stream_window_start(const struct stream *stream);

/* Calls `visit` for each selected block that the process holds. Only between batches. */
typedef void block_visitor(void *state, const struct block *block);
void stream_visit_blocks(const struct stream *stream, uint32_t process, block_visitor *visit,
                         void *state);

/* Whether time has reached --from; false before the first event. */
bool stream_window_is_open(const struct stream *stream);

/* Whether time has passed --to. Later events are only searched for loss. */
bool stream_is_past_window(const struct stream *stream);
