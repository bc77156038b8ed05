/* A stack among a ring's tables, which events and the ledger refer to. */
#pragma once

#include "ringbuf/format/layout.h"

/* It has only the frames that it does not share with an earlier one. */
struct ring_stored_stack {
    uint16_t depth;
    uint16_t kept; /* its outermost frames are so many of `base`'s, which itself keeps fewer */
    ring_ref base;
    uint32_t hash;     /* the lower half of ring_stack_hash() */
    uint32_t frames[]; /* the rest, outermost first */
};

struct ring_version_1_stack {
    uint32_t depth;
    uint32_t frames[]; /* outermost first */
};

/* One step of a hash. It loses nothing of `hash`, so two lists that end alike collide only by
 * chance. */
static inline uint64_t ring_mix(uint64_t hash, uint64_t word)
{
    hash = (hash + word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t ring_stack_hash(const uint32_t *frames, uint32_t depth)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < depth; i++)
        hash = ring_mix(hash, frames[i]);
    return hash;
}
