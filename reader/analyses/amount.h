/* Rankings of amounts. */
#pragma once

#include "reader/base/order.h"
#include "reader/stream/step.h"

enum amount_order { BY_BYTES, BY_BLOCKS };

/* The half that ranks it. */
static inline uint64_t amount_weight(struct amount amount, enum amount_order order)
{
    return order == BY_BYTES ? amount.bytes : amount.blocks;
}

/* For sorting, largest first. The other half breaks ties. */
static inline int amount_compare(struct amount a, struct amount b, enum amount_order order)
{
    int by_bytes = larger_first(a.bytes, b.bytes);
    int by_blocks = larger_first(a.blocks, b.blocks);
    if (order == BY_BYTES)
        return by_bytes ? by_bytes : by_blocks;
    return by_blocks ? by_blocks : by_bytes;
}

/* What one distinct stack accounts for. */
struct site {
    uint32_t stack;
    struct amount amount;
    const uint64_t *details; /* a number for each of its metric's `details`, or NULL */
};
