/* Who calls whom in one trace, and what was allocated through each call. */
#pragma once

#include "reader/analyses/analysis.h"

struct call_edge {
    const struct code *caller; /* a line; NULL at the outer end of a stack */
    const struct code *callee; /* a line; NULL for the allocator */
    uint64_t call_offset;      /* within the caller's function, if that has no lines; else 0 */
    struct amount allocated;
    struct size_range sizes;
};

/* A new array of struct call_edge, of every stack in the trace. */
GArray *call_graph_of(struct analysis *analysis);
