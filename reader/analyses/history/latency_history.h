/* What `latency` measures, by slice of time. Its memory grows with the names of spans only. */
#pragma once

#include "reader/analyses/history/duration_history.h"
#include "reader/analyses/latency/call_times.h"
#include "reader/analyses/latency/collector_times.h"

enum { SLOW_CALLS_IN_SLICE = 10 };

/* A duration history is NULL until it has something. */
struct latency_history {
    struct stream *stream;
    struct slicing slicing;
    struct duration_history *calls[CALL_COUNT];
    GPtrArray *spans;             /* struct duration_history, by name */
    GArray *slowest[MOST_SLICES]; /* struct slow_call, slowest first */

    struct collector_times *collector;
    struct duration_history *pauses; /* use latency_history_pauses() */
};

/* Becomes a consumer of the stream and the collector's observer. The stream owns it. */
struct latency_history *latency_history_new(struct stream *stream,
                                            struct collector_times *collector);

/* Call before reading `slowest`. */
void latency_history_catch_up(struct latency_history *history);

/* The caller frees it. */
struct duration_history *latency_history_pauses(const struct latency_history *history);
