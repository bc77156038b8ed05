/* How long spans took, by name. It can be asked between any two batches. */
#pragma once

#include "reader/analyses/latency/histogram.h"
#include "reader/stream/stream.h"

enum { SPAN_CUT_COUNT = SPAN_STILL_OPEN + 1 };

struct span_time {
    const struct name *name;
    struct distribution whole;
    uint64_t slowest_begin_ns;
    uint64_t cut;                    /* these have no duration, and are no part of `whole` */
    uint64_t cut_by[SPAN_CUT_COUNT]; /* by enum span_cut */
};

/* Becomes a consumer of the stream, which owns it. */
struct span_times *span_times_new(struct stream *stream);

/* A new array of struct span_time, most time first. */
GArray *span_times_list(const struct span_times *times);
