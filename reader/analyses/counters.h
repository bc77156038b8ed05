/* The latest value of each counter of each process. */
#pragma once

#include "reader/stream/stream.h"

struct counter {
    uint32_t process, name;
    int64_t value; /* the latest; events before the window count too */
    uint64_t time_ns;
    uint64_t updates;         /* that pass the filters */
    int64_t minimum, maximum; /* over those */
};

struct counters {
    const struct trace *trace;
    GPtrArray *all; /* struct counter, in the order of their first events */
    GHashTable *index;
};

/* Adds itself to the stream's consumers. It can be read between any two batches. */
struct counters *counters_new(struct stream *stream);
void counters_free(struct counters *counters);
