/* Finds a program's own allocator wrappers from how they are used. In doubt, a function is none. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/code/flow.h"

/* Arrays of struct code. */
struct wrappers {
    GPtrArray *functions;  /* those that allocate what their callers ask for */
    GPtrArray *exceptions; /* lines, or whole functions, that may not hand their blocks on */
};

/* A new array with the flow of each stack of the trace. */
struct flow *flows_of_totals(const struct trace *trace, const struct site_totals *totals);

/* Looks up every frame that led to an allocation, and overwrites `flows`. */
struct wrappers find_wrappers(struct codes *codes, struct flow *flows);

void wrappers_clear(struct wrappers *wrappers);
