/* One call to the allocator, while it lasts. See heap_call.h. */
#pragma once

#include "preload/state/account.h"
#include "preload/walker/walker.h"

struct heap_call {
    enum trace_call call;
    uintptr_t caller;
    struct walk_origin origin;
    bool recorded;
    bool is_early;       /* see lifecycle/early_calls.h */
    uint8_t outer_depth; /* the thread's `allocator_depth` before it */
    uint64_t start_ticks;

    /* For a call that may release a block. */
    struct lane *lane; /* held across it */
    enum trace_mode mode;
    ring_ref sample;
    struct entry entry;
};

#define HEAP_CALL(which) HEAP_CALL_FROM(which, CALLER())

#define CALLER() ((uintptr_t)__builtin_return_address(0))
#define HEAP_CALL_FROM(which, from) \
    ((struct heap_call){.call = (which), .caller = (from), .origin = WALK_ORIGIN()})
