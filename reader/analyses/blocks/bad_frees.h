/* The double or invalid free that a process died in. A free is recorded before the allocator sees
 * it, so the trace has the call that the allocator aborts in. Its memory is fixed. */
#pragma once

#include "reader/analyses/blocks/block_life.h"
#include "reader/stream/stream.h"

enum bad_free_kind {
    FREED_TWICE,
    FREED_WITHIN_BLOCK,
    FREED_NO_BLOCK, /* or one that was freed too long ago to be remembered */
};

struct bad_free {
    enum bad_free_kind kind;
    uint64_t address;
    struct event call;
    struct block_life life; /* unless it is FREED_NO_BLOCK */
    unsigned calls_after;   /* by its thread, as in a handler of the signal */
};

/* Becomes a consumer of the stream, which owns it. */
struct bad_frees *bad_frees_new(struct stream *stream);

/* A new array of struct bad_free, with at most one for each process. */
GArray *bad_frees_list(const struct bad_frees *frees);
