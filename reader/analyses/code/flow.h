/* What is known of the blocks that were allocated through a call. */
#pragma once

#include "reader/analyses/site_totals.h"

enum { MOST_REMAINS = INT32_MAX };

struct flow {
    struct size_range sizes;
    uint32_t blocks;        /* it may wrap, and is only compared */
    uint32_t remains : 31;  /* how many of them are still allocated; it stops at MOST_REMAINS */
    bool outlives_call : 1; /* some were held at the heap's peak, and freed later */
};

struct site_flow {
    uint32_t stack;
    struct flow flow;
};

static inline struct site_flow flow_of_site(const struct site_totals *totals, unsigned index)
{
    struct size_range sizes = site_totals_sizes_at(totals, index);
    struct site live = site_totals_at(totals, index, SITE_LIVE);
    uint64_t blocks = site_totals_at(totals, index, SITE_ALLOCATED).amount.blocks;
    uint64_t at_peak = site_totals_at(totals, index, SITE_AT_PEAK).amount.blocks;
    if (!sizes.after_most)
        return (struct site_flow){.stack = live.stack};
    return (struct site_flow){live.stack,
                              {sizes, (uint32_t)blocks, MIN(live.amount.blocks, MOST_REMAINS),
                               at_peak > live.amount.blocks}};
}

static inline void flow_join(struct flow *flow, struct flow other)
{
    size_range_widen(&flow->sizes, other.sizes);
    flow->blocks += other.blocks;
    flow->outlives_call |= other.outlives_call;
    flow->remains = MIN((uint32_t)flow->remains + other.remains, MOST_REMAINS);
}
