#include "preload/calls/fast_record.h"

#include "ringbuf/write/fixed.h"

static const struct ring_stack no_stack;

static struct ring_heap_record record_of(enum ring_record_kind kind, enum trace_call call,
                                         void *block, size_t size)
{
    return (struct ring_heap_record){
        .kind = kind,
        .call = call,
        .address = (uintptr_t)block,
        .size = size,
        .duration = RING_NOT_TIMED,
    };
}

__attribute__((cold, noinline)) static void
count_without_lane(enum ring_record_kind kind, enum trace_call call, void *block, size_t size)
{
    struct ring_heap_record record = record_of(kind, call, block, size);
    count_laneless_heap_call(&record, kind == RING_FREE ? take_entry(block) : (struct entry){0});
}

__attribute__((noinline)) static void
write_in_long_form(struct lane *lane, enum ring_record_kind kind, enum trace_call call, void *block,
                   size_t size, const struct ring_stack *stack)
{
    struct ring_heap_record record = record_of(kind, call, block, size);
    record.stack = *stack;
    ring_lane_write_heap(&lane->writer, &record);
}

void *fast_record_allocation(enum trace_call call, void *block, size_t size,
                             const struct walk_origin *origin)
{
    if (__builtin_expect(!block, 0))
        return NULL;
    struct lane *lane = lane_enter();
    if (__builtin_expect(!lane, 0)) {
        count_without_lane(RING_ALLOC, call, block, size);
        return block;
    }
    enum trace_mode mode = current_mode(lane);
    ledger_expect(block);
    struct ring_stack stack = stack_for_mode(lane, origin, mode);
    begin_counting(lane, size);
    /* The mode can be any, since it may have changed since the hook chose this way. */
    if (mode_has_every_call(mode)) {
        ledger_expect_row(&lane->account, size, stack.stored, call);
        if (__builtin_expect((!stack.stored && stack.ids) ||
                                 !ring_lane_write_fixed(&lane->writer, RING_ALLOC, call,
                                                        (uintptr_t)block, size, stack.stored),
                             0))
            write_in_long_form(lane, RING_ALLOC, call, block, size, &stack);
    } else {
        ring_count_heap_call(&lane->writer.row->totals, RING_ALLOC, size);
    }
    /* Last, so that the program need not wait for its row. */
    ledger_allocate(&lane->account, block, size, stack.stored, call);
    end_counting(lane);
    lane_leave(lane);
    return block;
}

__attribute__((cold, noinline)) static void free_the_long_way(void *block, enum trace_call which)
{
    struct heap_call call = HEAP_CALL(which);
    release_begin(&call, block);
    next.free(block);
    release_end(&call, block);
}

void fast_record_free(void *block, enum trace_call call)
{
    /* The allocator will want the block, and can wait for it together with the shadow's slot. */
    __builtin_prefetch((char *)block - sizeof(size_t), 1);
    struct lane *lane = lane_enter();
    if (__builtin_expect(lane != NULL, 1)) {
        enum trace_mode mode = current_mode(lane);
        struct entry entry = pointer_is_misaligned(block) ? (struct entry){0} : ledger_take(block);
        if (__builtin_expect(ledger_suspects_free(&lane->account, block, entry), 0)) {
            lane_leave(lane);
            free_the_long_way(block, call); /* which records its stack */
            return;
        }
        begin_counting(lane, 0);
        if (mode_has_every_call(mode)) {
            ledger_expect_entry(entry);
            if (__builtin_expect(
                    !ring_lane_write_fixed(&lane->writer, RING_FREE, call, (uintptr_t)block, 0, 0),
                    0))
                write_in_long_form(lane, RING_FREE, call, block, 0, &no_stack);
        } else {
            ring_count_heap_call(&lane->writer.row->totals, RING_FREE, 0);
        }
        ledger_free(&lane->account, entry);
        end_counting(lane);
        lane_leave(lane);
    } else {
        count_without_lane(RING_FREE, call, block, 0);
    }
    next.free(block);
}
