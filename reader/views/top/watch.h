/* What `top` follows of a stream, and the figures of its latest look. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/analyses/latency/latency.h"
#include "reader/analyses/tasks.h"

enum { WATCH_SLOW_CALLS = 10 };

/* Shared by looks that have no event between them, so that an idle program costs nothing. */
struct look_profiles {
    uint64_t event_count;
    struct profile *held, *allocated; /* NULL unless a view has asked for them */
};

/* The figures of one moment. Rates are the difference between two. */
struct look {
    struct stats *stats;
    struct look_profiles *profiles;
};

struct watch {
    struct analysis *analysis;
    struct tasks *tasks;
    struct call_times *calls;
    struct span_times *spans;
    struct collector_times *collector;

    struct look *now;
    struct look *before; /* a second or two earlier; NULL at first, and once finished */
    struct look *next_before;
    bool is_behind; /* the present, or the end of the recording, is still to be read */
    bool finished;

    /* The command keeps these up to date. */
    uint64_t bytes_read, bytes_in_all;
    const GPtrArray *notes;       /* safe text; or NULL */
    const GQueue *program_output; /* lines of safe text; NULL unless it is collected */
};

/* Call before the first event. The stream owns it. */
struct watch *watch_new(struct stream *stream, struct symbols *symbols,
                        const struct analysis_settings *settings);

/* Takes a new look, between two batches. */
void watch_look(struct watch *watch, bool is_behind);

/* Finishes the stream, and takes the last look. */
void watch_finish(struct watch *watch);

/* Makes sure that the latest look has its profiles. */
void watch_take_profiles(struct watch *watch);

/* How many events the stream has delivered. */
uint64_t watch_event_count(const struct watch *watch);

/* Whether there was no event from `before` to `now`. */
static inline bool watch_is_still(const struct watch *watch)
{
    return watch->before && watch->before->profiles == watch->now->profiles;
}

/* From `before` to `now`; 0 if there is no earlier look. */
uint64_t watch_elapsed_ns(const struct watch *watch);
