/* What is known of the blocks that were allocated through a call. */
#pragma once

#include "reader/analyses/site_totals.h"

struct flow {
    struct size_range sizes;
    uint32_t blocks;    /* it may wrap, and is only compared */
    bool outlives_call; /* some were held at the heap's peak, and freed later */
    bool remains;       /* some are still allocated */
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
    return (struct site_flow){
        live.stack,
        {sizes, (uint32_t)blocks, at_peak > live.amount.blocks, live.amount.blocks > 0}};
}

static inline void flow_join(struct flow *flow, struct flow other)
{
    size_range_widen(&flow->sizes, other.sizes);
    flow->blocks += other.blocks;
    flow->outlives_call |= other.outlives_call;
    flow->remains |= other.remains;
}
