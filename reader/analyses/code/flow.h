/* What is known of the blocks that were allocated through a call. */
#pragma once

#include "reader/analyses/site_totals.h"

struct flow {
    struct size_range sizes;
    uint32_t blocks;    /* it may wrap, and is only compared */
    bool outlives_call; /* some were held at the heap's peak, and freed later */
    bool remains;       /* some are still allocated */
};

static inline struct flow flow_of_stack(struct size_range sizes, uint64_t blocks,
                                        uint64_t blocks_at_peak, uint64_t live_blocks)
{
    if (!sizes.after_most)
        return (struct flow){0};
    return (struct flow){sizes, (uint32_t)blocks, blocks_at_peak > live_blocks, live_blocks > 0};
}

static inline void flow_join(struct flow *flow, struct flow other)
{
    size_range_widen(&flow->sizes, other.sizes);
    flow->blocks += other.blocks;
    flow->outlives_call |= other.outlives_call;
    flow->remains |= other.remains;
}
