/* The sampled blocks that are live. Each has a slot in the ring's tables, where it outlasts the
 * ring's wrapping and the process itself. Samples are taken in every mode that records blocks, so a
 * change to `sampled` finds them there. Lock-free. */
#pragma once

#include "preload/state/lanes.h"
#include "preload/state/process.h"

void samples_start_process(void);

static inline _Atomic uint16_t *watch_count_of(const void *block)
{
    return &process->watch_counts[(uint16_t)((uintptr_t)block >> 4)];
}

/* False for nearly every block, whose free then needs no further look. */
static inline bool block_may_be_watched(const void *block)
{
    return atomic_load_explicit(watch_count_of(block), memory_order_relaxed) != 0;
}

/* Makes that true for a block that is no sample, for good. */
void watch_block(const void *block);

/* The level at which to draw the next gap: its mean is the setting times 2^(level - 1). It rises as
 * the table fills. */
unsigned samples_level(void);

struct sampled_block {
    const void *address;
    uint64_t size;
    enum trace_call call;
    unsigned level;
    struct ring_stack stack;
    uint32_t row; /* in the ledger of samples */
};

/* False if there is no room, which the ring's header then counts. */
bool sample_add(const struct lane *lane, const struct sampled_block *block);

/* Before a block is released: takes its sample, if it has one, from under its address, which
 * another thread may be about to get. The sample must then be retired, or put back if the block
 * stays. */
ring_ref sample_detach(const void *block);
void sample_retire(ring_ref sample);

/* False if there is no room. The sample must then be retired after all. */
bool sample_put_back(ring_ref sample, const void *block);

const struct ring_sample *sample_at(ring_ref sample);
