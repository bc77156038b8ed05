/* What every hook needs in order to record: the mode, and the stack that goes with it. */
#pragma once

#include "preload/state/thread.h"
#include "ringbuf/format/mode.h"

enum trace_mode announce_mode(struct lane *lane);

/* The mode is in the ring's header, where another process may change it. Each lane announces a
 * change before it acts on it. */
static inline enum trace_mode current_mode(struct lane *lane)
{
    uint32_t word = atomic_load_explicit(&process->ring.header->mode_word, memory_order_relaxed);
    if (__builtin_expect(word != lane->writer.mode_word, 0))
        return announce_mode(lane);
    return ring_mode_in(word);
}

static inline struct ring_stack walk_stack(struct lane *lane, const struct walk_origin *origin)
{
    struct walked_stack stack = walker_walk(lane->walker, origin);
    return (struct ring_stack){stack.ids, stack.depth, stack.kept, stack.stack_id};
}

/* The stack must be written to the lane before the next walk. */
static inline struct ring_stack stack_for_mode(struct lane *lane, const struct walk_origin *origin,
                                               enum trace_mode mode)
{
    return mode == MODE_FULL ? walk_stack(lane, origin) : (struct ring_stack){0};
}

/* For a call that could not enter a lane. */
void count_laneless_event(void);
void count_laneless_heap_call(enum ring_record_kind kind, uint64_t size);
