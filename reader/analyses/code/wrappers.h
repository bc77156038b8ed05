/* Finds a program's own allocator wrappers from how they are used. In doubt, a function is none. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/site_totals.h"

/* A new array of the functions (struct code) that do no more than allocate what their callers ask
 * for. Looks up every frame that led to an allocation. */
GPtrArray *find_wrappers(struct codes *codes, const struct site_totals *totals);

/* What is known of the blocks that were allocated through a call. */
struct flow {
    struct size_range sizes;
    bool outlives_call; /* some were held at the heap's peak, and freed later */
    bool remains;       /* some are still allocated */
};

static inline struct flow flow_of_stack(struct size_range sizes, uint64_t blocks_at_peak,
                                        uint64_t live_blocks)
{
    return sizes.after_most ? (struct flow){sizes, blocks_at_peak > live_blocks, live_blocks > 0}
                            : (struct flow){0};
}

/* The same from each stack's own flow, in an array by stack that it overwrites. */
GPtrArray *find_wrappers_in_flows(struct codes *codes, struct flow *flows);
