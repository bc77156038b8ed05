/* Records the commonest calls in `full` and `events`: those that fast_path_way() lets through,
 * which are not timed, sampled, nested or made by the loader. It is what those modes cost. */
#pragma once

#include "preload/calls/heap_call.h"
#include "ringbuf/write/fixed.h"

/* For a record that the fixed form does not take. */
void write_fast_record_slowly(struct lane *lane, enum ring_record_kind kind, enum trace_call call,
                              void *block, size_t size, const struct ring_stack *stack);

/* `block` may be NULL. */
ALWAYS_INLINE void *fast_record_allocation(enum trace_call call, void *block, size_t size,
                                           const struct walk_origin *origin)
{
    if (__builtin_expect(!block, 0))
        return NULL;
    struct lane *lane = lane_enter();
    if (__builtin_expect(!lane, 0)) {
        count_laneless_heap_call(RING_ALLOC, size);
        return block;
    }
    struct ring_stack stack = stack_for_mode(lane, origin, ring_mode_in(lane->writer.mode_word));
    if (__builtin_expect((stack.ids && !stack.stored) ||
                             !ring_lane_write_fixed(&lane->writer, RING_ALLOC, call,
                                                    (uintptr_t)block, size, stack.stored),
                         0))
        write_fast_record_slowly(lane, RING_ALLOC, call, block, size, &stack);
    lane_leave(lane);
    return block;
}

/* Records a free, and then makes it. */
void fast_record_free(void *block, enum trace_call call);
