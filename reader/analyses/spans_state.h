/* Private to spans.c and spans_of_stream.c. */
#pragma once

#include "reader/analyses/spans.h"

struct spans {
    const struct trace *trace;
    const struct stream *stream; /* or NULL */
    struct span_observer observer;
    GPtrArray *processes; /* struct process_spans or NULL, by id */
    GPtrArray *threads;   /* struct thread_spans or NULL, by id */
    uint64_t count;
};
