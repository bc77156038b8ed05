/* The fixed form of the commonest heap records, which is inlined into the shim. Writing one has two
 * halves, so that the caller's loads can arrive while the clock is read. */
#pragma once

#include "ringbuf/write/lane.h"

struct ring_fixed_slot {
    uint8_t *at; /* NULL if the record does not fit the form or the lane's block */
    uint64_t stamp;
};

/* Holds the lane's block, and reads the clock. Unless `at` is NULL, the caller must finish the
 * record or give it up. */
__attribute__((always_inline)) static inline struct ring_fixed_slot
ring_lane_begin_fixed(struct ring_lane *lane, uint64_t address, uint64_t size)
{
    int64_t distance = (int64_t)(address - lane->address);
    if (__builtin_expect(distance != (int32_t)distance || size > UINT16_MAX, 0))
        return (struct ring_fixed_slot){0};
    uint8_t *at = ring_lane_reopen(lane, RING_FIXED_REACH);
    if (__builtin_expect(!at, 0))
        return (struct ring_fixed_slot){0};

    /* A recorder's core may still hold the lines ahead, which the next exchange would wait for. */
    __builtin_prefetch(at + 256, 1);
    uint64_t stamp = ring_lane_read_clock(lane);
    if (__builtin_expect(stamp - lane->stamp > UINT16_MAX || stamp >= lane->anchor_due, 0)) {
        ring_lane_publish(lane, at);
        return (struct ring_fixed_slot){0};
    }
    return (struct ring_fixed_slot){at, stamp};
}

static inline void ring_lane_give_up_fixed(struct ring_lane *lane, struct ring_fixed_slot slot)
{
    if (slot.at)
        ring_lane_publish(lane, slot.at);
}

/* Publishes and counts an allocation or a free. `stored_stack` is 0 for no stack. */
__attribute__((always_inline)) static inline void
ring_lane_finish_fixed(struct ring_lane *lane, struct ring_fixed_slot slot,
                       enum ring_record_kind kind, enum trace_call call, uint64_t address,
                       uint64_t size, ring_ref stored_stack)
{
    INVARIANT((kind == RING_ALLOC || kind == RING_FREE) && (unsigned)call <= RING_TAG_CALL_MASK);
    uint64_t head = (unsigned)kind | RING_TAG_FIXED | (unsigned)call |
                    (slot.stamp - lane->stamp) << 8 | (address - lane->address) << 24;
    lane->stamp = slot.stamp;
    lane->address = address;
    memcpy(slot.at, &head, sizeof head);
    if (kind == RING_ALLOC) {
        uint64_t rest = size | (uint64_t)stored_stack << 16;
        memcpy(slot.at + RING_FIXED_FREE_SIZE, &rest, sizeof rest);
    }
    ring_lane_publish(
        lane, slot.at + (kind == RING_ALLOC ? RING_FIXED_ALLOC_SIZE : RING_FIXED_FREE_SIZE));
    ring_lane_add_to_sum(lane, ring_heap_summand(slot.stamp, call, address, stored_stack));
    ring_count_heap_call(&lane->row->totals, kind, size);
    ring_lane_count_event(lane);
}

/* Both halves. False, with nothing done, if the record does not fit. */
__attribute__((always_inline)) static inline bool
ring_lane_write_fixed(struct ring_lane *lane, enum ring_record_kind kind, enum trace_call call,
                      uint64_t address, uint64_t size, ring_ref stored_stack)
{
    struct ring_fixed_slot slot = ring_lane_begin_fixed(lane, address, size);
    if (__builtin_expect(slot.at != NULL, 1))
        ring_lane_finish_fixed(lane, slot, kind, call, address, size, stored_stack);
    return slot.at;
}
