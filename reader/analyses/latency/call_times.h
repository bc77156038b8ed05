/* How long the allocator's calls took. Its memory grows with the threads only, and it can be asked
 * between any two batches. */
#pragma once

#include "reader/analyses/latency/histogram.h"
#include "reader/stream/stream.h"

struct slow_call {
    struct event event;
    bool knows_size; /* not of a free of an unknown block */
    uint64_t size;
};

struct slow_call slow_call_of(const struct step *step);

/* Keeps it if it is among the `most` slowest, in an array that has the slowest first. */
void slow_calls_offer(GArray *slowest, unsigned most, const struct slow_call *call);

void slow_calls_follow_merge(GArray *slowest, const struct merge *merge);

struct thread_time {
    const struct thread *thread;
    uint64_t calls, total_ns;
    uint64_t clock_ns;    /* the part of total_ns that is the clock's own cost */
    uint64_t lifetime_ns; /* within the window */
    bool has_every_call;  /* else its share of the lifetime is not known */
};

/* Becomes a consumer of the stream, which owns it. It keeps the
 * `slowest` calls, which is at least 1. */
struct call_times *call_times_new(struct stream *stream, unsigned slowest);

/* CALL_NONE stands for all calls together. */
struct distribution call_times_distribution(const struct call_times *times, enum trace_call call);

/* Calls that passed the filters but have no duration. */
uint64_t call_times_untimed(const struct call_times *times);

/* Each is a new array: of struct slow_call, slowest first; and of struct thread_time for the
 * threads with timed calls, most time first. */
GArray *call_times_slowest(const struct call_times *times);
GArray *call_times_threads(const struct call_times *times);
