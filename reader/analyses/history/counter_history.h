/* The values of a program's own counters, by slices of time. */
#pragma once

#include "reader/analyses/history/slicing.h"

enum { MOST_CHARTED_COUNTERS = 48 };

struct counter_slice {
    bool updated;
    int64_t minimum, maximum, last;
};

struct counter_series {
    uint32_t process, name;
    struct counter_slice slices[MOST_SLICES];
};

struct counter_history {
    struct stream *stream;
    struct slicing slicing;
    GPtrArray *counters; /* struct counter_series: the first ones to be set */
    bool has_more;
};

/* Becomes a consumer of the stream, which owns it. */
struct counter_history *counter_history_new(struct stream *stream);

/* Call before reading the fields. */
void counter_history_catch_up(struct counter_history *history);
