#include "preload/heap_call.h"

/* A free's stack is worth a walk only if the call was slow: some microseconds on any clock. */
enum { SLOW_FREE_TICKS = 2000 };

bool heap_call_is_programs_slowly(uintptr_t caller)
{
    next_ensure_resolved();
    if (this_thread.muted)
        return false;
    if (!process_ensure_started())
        return process->state == PROCESS_STARTING;
    if (next.obstacle == RING_SANITIZER)
        return false;
    /* Any other call that arrives while the allocator runs comes from a signal handler. */
    return !this_thread.allocator_depth || !(range_contains(&next.allocator_code, caller) ||
                                             range_contains(&next.own_code, caller));
}

ALWAYS_INLINE void write_or_count(struct lane *lane, struct ring_heap_record *record,
                                  const struct walk_origin *origin)
{
    enum trace_mode mode = current_mode();
    if (__builtin_expect(mode_has_every_call(mode), 1)) {
        if (origin)
            record->stack = stack_for_mode(lane, origin, mode);
        ring_lane_write_heap(&lane->writer, record);
    } else if (mode != MODE_PAUSED) {
        ring_count_heap_call(&lane->writer.row->totals, record->kind, record->size);
    }
}

ALWAYS_INLINE void enter_and_write(struct ring_heap_record *record,
                                   const struct walk_origin *origin)
{
    struct lane *lane = lane_enter();
    if (__builtin_expect(!lane, 0)) {
        count_laneless_heap_call(record->kind, record->size);
        return;
    }
    write_or_count(lane, record, origin);
    lane_leave(lane);
}

void record_allocation(const struct heap_call *call, void *block, size_t size, uint64_t duration)
{
    struct ring_heap_record record = {
        .kind = RING_ALLOC,
        .call = call->call,
        .address = (uintptr_t)block,
        .size = size,
        .duration = duration,
    };
    this_thread.last_recorded = block;
    enter_and_write(&record, &call->origin);
}

void record_free(enum trace_call call, void *block)
{
    struct ring_heap_record record = {
        .kind = RING_FREE,
        .call = call,
        .address = (uintptr_t)block,
        .duration = RING_NOT_TIMED,
    };
    enter_and_write(&record, NULL);
}

void resize_begin(struct heap_call *call, void *old_block)
{
    call->recorded = heap_call_is_programs(call);
    if (call->recorded && old_block) {
        if (range_contains(&next.loader_code, call->origin.pc))
            modules_loader_frees(old_block);
        call->lane = lane_enter();
    }
    if (call->lane && mode_has_every_call(current_mode()))
        ring_lane_write(&call->lane->writer, &(struct ring_general_record){
                                                 .kind = RING_MAY_RELEASE,
                                                 .words = {(uintptr_t)old_block},
                                             });
    this_thread.allocator_depth++;
    start_timing(call);
}

static void record_outcome(const struct heap_call *call, void *old_block, void *block, size_t size,
                           uint64_t duration)
{
    struct ring_heap_record record = {
        .kind = block ? RING_REALLOC : RING_FREE,
        .call = call->call,
        .address = (uintptr_t)(block ? block : old_block),
        .old_address = (uintptr_t)old_block,
        .size = size,
        .duration = duration,
    };
    bool has_stack = block || (duration != RING_NOT_TIMED && duration > SLOW_FREE_TICKS);
    if (call->lane)
        write_or_count(call->lane, &record, has_stack ? &call->origin : NULL);
    else
        count_laneless_heap_call(record.kind, size);
}

void *resize_end(struct heap_call *call, void *old_block, void *block, size_t size)
{
    if (!old_block)
        return acquire_end(call, block, size);

    uint64_t duration = stop_timing(call);
    this_thread.allocator_depth--;
    bool failed = !block && size;
    if (call->recorded && !failed)
        record_outcome(call, old_block, block, size, duration);
    if (call->lane) {
        if (failed)
            ring_lane_write(&call->lane->writer, &(struct ring_general_record){.kind = RING_KEPT});
        lane_leave(call->lane);
    }
    return block;
}
