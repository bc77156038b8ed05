/* The figures of `latency` at one moment: a copy, which stays as it is while the stream goes on. */
#pragma once

#include "reader/analyses/latency/call_times.h"
#include "reader/analyses/latency/collector_times.h"
#include "reader/analyses/latency/span_times.h"
#include "reader/analyses/stats.h"

struct call_time {
    enum trace_call call;
    struct distribution distribution;
};

struct latency {
    struct stats *stats;

    bool timed; /* some selected process timed its allocator calls */
    struct distribution all_calls;
    uint64_t untimed_calls;
    GArray *calls;   /* struct call_time: those that were made, most time first */
    GArray *threads; /* struct thread_time */
    GArray *slowest; /* struct slow_call */

    GArray *spans; /* struct span_time */
    struct collector_figures collector;

    /* Where the processes differ, these are of the one with the most events. */
    enum trace_clock clock;
    uint32_t clock_cost_ns; /* 0 if it was not measured */

    uint64_t recorder_wait_ns; /* within lifetimes and spans, but never within a call */
};

struct latency *latency_new(const struct tally *tally, const struct call_times *calls,
                            const struct span_times *spans,
                            const struct collector_times *collector);
void latency_free(struct latency *latency);

/* NULL if there was none. */
const struct distribution *latency_of_call(const struct latency *latency, enum trace_call call);
const struct distribution *latency_of_span(const struct latency *latency, const char *name);

/* The time in the allocator, without the clock's own cost. */
uint64_t latency_net_total_ns(const struct latency *latency);

/* About what a span around nothing reads; 0 if that is not known. */
static inline uint32_t empty_span_ns(const struct latency *latency)
{
    return latency->clock == TRACE_CLOCK_COARSE ? 0 : latency->clock_cost_ns;
}
