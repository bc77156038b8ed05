/* What every hook needs in order to record: the mode, and the stack that goes with it. */
#pragma once

#include "preload/ledger/ledger.h"
#include "preload/stacks/mixed_stacks.h"
#include "preload/stacks/stored_stacks.h"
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

/* Its `stored` is 0 only if the ring's tables are full. */
/* Unless `needs_ids`, those of a stack that is stored may be incomplete. */
static inline struct ring_stack walk_stack(struct lane *lane, const struct walk_origin *origin,
                                           bool needs_ids)
{
    bool is_mixed = atomic_load_explicit(&stacks_are_mixed, memory_order_relaxed);
    struct walked_stack stack = __builtin_expect(is_mixed, 0)
                                    ? walk_mixed_stack(lane, origin, needs_ids)
                                    : walker_walk(lane->walker, origin);
    /* This very walk may have met the interpreter, as the first after `attach` does. */
    if (__builtin_expect(!stack.stack_id && !is_mixed && stacks_are_mixed, 0)) {
        lane->hashes.last = 0;
        stack = walk_mixed_stack(lane, origin, needs_ids);
    }
    return (struct ring_stack){
        .ids = stack.ids,
        .depth = stack.depth,
        .stored = stack.stack_id ? stack.stack_id : store_walked_stack(&lane->hashes, &stack),
    };
}

/* The stack must be written to the lane before the next walk. */
static inline struct ring_stack stack_for_mode(struct lane *lane, const struct walk_origin *origin,
                                               enum trace_mode mode)
{
    return mode_has_every_stack(mode) ? walk_stack(lane, origin, false) : (struct ring_stack){0};
}

/* These go around the counting of a call in the lane's totals and the ledger. */
static inline void begin_counting(struct lane *lane, uint64_t bytes_allocated)
{
    atomic_store_explicit(&lane->writer.row->half_counted, bytes_allocated + 1,
                          memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void end_counting(struct lane *lane)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&lane->writer.row->half_counted, 0, memory_order_relaxed);
}

/* Takes a block that is about to be released out of the ledger's shadow. */
static inline struct entry take_entry(const void *block)
{
    /* Until a forked child has started, the shadow is its parent's. */
    return process->state == PROCESS_TRACED ? ledger_take(block) : (struct entry){0};
}

/* For a call that could not enter a lane. `released` is from take_entry(). */
void count_laneless_event(void);
void count_laneless_heap_call(const struct ring_heap_record *record, struct entry released);

/* For a mode that sees every call: enters one in the ledger, and writes or counts it. */
void record_seen_call(struct lane *lane, enum trace_mode mode,
                      const struct ring_heap_record *record, struct entry released);
