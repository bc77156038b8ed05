/* The fixed form of the commonest heap records, which is inlined into the shim. */
#pragma once

#include "ringbuf/write/lane.h"

/* Publishes and counts an allocation or a free. `stored_stack` is 0 for no stack. False, with
 * nothing done, if the record does not fit the form or the lane's block. */
__attribute__((always_inline)) static inline bool
ring_lane_write_fixed(struct ring_lane *lane, enum ring_record_kind kind, enum trace_call call,
                      uint64_t address, uint64_t size, ring_ref stored_stack)
{
    INVARIANT((kind == RING_ALLOC || kind == RING_FREE) && (unsigned)call <= RING_TAG_CALL_MASK);
    int64_t distance = (int64_t)(address - lane->address);
    if (__builtin_expect(distance != (int32_t)distance || size > UINT16_MAX, 0))
        return false;
    uint8_t *at = ring_lane_reopen(lane, RING_FIXED_REACH);
    if (__builtin_expect(!at, 0))
        return false;

    /* A recorder's core may still hold the lines ahead, which the next exchange would wait for. */
    __builtin_prefetch(at + 256, 1);
    uint64_t stamp = ring_lane_read_clock(lane);
    if (__builtin_expect(stamp - lane->stamp > UINT16_MAX || stamp >= lane->anchor_due, 0)) {
        ring_lane_publish(lane, at);
        return false;
    }

    uint64_t head = (unsigned)kind | RING_TAG_FIXED | (unsigned)call | (stamp - lane->stamp) << 8 |
                    (uint64_t)distance << 24;
    lane->stamp = stamp;
    lane->address = address;
    memcpy(at, &head, sizeof head);
    if (kind == RING_ALLOC) {
        uint64_t rest = size | (uint64_t)stored_stack << 16;
        memcpy(at + RING_FIXED_FREE_SIZE, &rest, sizeof rest);
    }
    ring_lane_publish(lane,
                      at + (kind == RING_ALLOC ? RING_FIXED_ALLOC_SIZE : RING_FIXED_FREE_SIZE));
    ring_lane_add_to_sum(
        lane, ring_heap_summand(stamp, call, address, kind == RING_ALLOC ? size : 0, stored_stack));
    ring_count_heap_call(&lane->row->totals, kind, size);
    ring_lane_count_event(lane);
    return true;
}
