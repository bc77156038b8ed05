#include "preload/calls/fast_record.h"

void write_fast_record_slowly(struct lane *lane, enum ring_record_kind kind, enum trace_call call,
                              void *block, size_t size, const struct ring_stack *stack)
{
    const struct ring_heap_record record = {
        .kind = kind,
        .call = call,
        .address = (uintptr_t)block,
        .size = size,
        .duration = RING_NOT_TIMED,
        .stack = *stack,
    };
    ring_lane_write_heap(&lane->writer, &record);
}

void fast_record_free(void *block, enum trace_call call)
{
    static const struct ring_stack no_stack;
    struct lane *lane = lane_enter();
    if (__builtin_expect(lane != NULL, 1)) {
        if (!ring_lane_write_fixed(&lane->writer, RING_FREE, call, (uintptr_t)block, 0, 0))
            write_fast_record_slowly(lane, RING_FREE, call, block, 0, &no_stack);
        lane_leave(lane);
    } else {
        count_laneless_heap_call(RING_FREE, 0);
    }
    next.free(block);
}
