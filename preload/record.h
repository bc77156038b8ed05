/* What every hook needs in order to record: the mode, and the stack that goes with it. */
#pragma once

#include "preload/thread.h"

#define HOOK __attribute__((visibility("default")))

void announce_mode(uint32_t mode);

/* Only inside a lane. The mode is in the ring's header, where another process may change it. */
static inline enum trace_mode current_mode(void)
{
    uint32_t mode = atomic_load_explicit(&process->ring.header->mode, memory_order_relaxed);
    if (__builtin_expect(
            mode != atomic_load_explicit(&process->announced_mode, memory_order_relaxed), 0))
        announce_mode(mode);
    return mode;
}

static inline bool mode_has_every_call(enum trace_mode mode)
{
    return mode == MODE_FULL || mode == MODE_EVENTS;
}

/* The stack must be written to the lane before the next walk. */
static inline struct ring_stack stack_for_mode(struct lane *lane, const struct walk_origin *origin,
                                               enum trace_mode mode)
{
    if (mode != MODE_FULL)
        return (struct ring_stack){0};
    struct walked_stack stack = walker_walk(lane->walker, origin);
    return (struct ring_stack){stack.ids, stack.depth, stack.kept};
}

/* For a call that could not enter a lane. */
void count_laneless_event(void);
void count_laneless_heap_call(enum ring_record_kind kind, uint64_t size);
