/* The brief form of the commonest of a program's own events, which is inlined into the shim. */
#pragma once

#include "ringbuf/lane.h"

/* Stamps and publishes an event of a kind up to OWN_COUNTER. Only that has a value. */
__attribute__((always_inline)) static inline void
ring_lane_write_brief(struct ring_lane *lane, enum own_kind kind, ring_ref name, uint64_t value)
{
    uint8_t *at = ring_lane_open(lane, &(const struct ring_stack){0}, 0);
    if (__builtin_expect(at != NULL, 1)) {
        uint64_t elapsed = ring_lane_take_stamp(lane, &at);
        *at++ = (uint8_t)(RING_FIRST_BRIEF + kind);
        at = ring_put_number(ring_put_number(at, elapsed), name);
        if (kind == OWN_COUNTER) {
            at = ring_put_number(at, ring_signed_step(lane->value, value));
            lane->value = value;
        }
        ring_lane_publish(lane, at);
    }
    ring_lane_count_event(lane);
}

/* Adds to a total that threads share, and writes an OWN_COUNTER_ADD. The stamp is read between the
 * load and the exchange, so that the order of the events is that of their totals. */
static inline void ring_lane_write_addition(struct ring_lane *lane, ring_ref name,
                                            _Atomic uint64_t *total, uint64_t amount)
{
    uint8_t *at = ring_lane_open(lane, &(const struct ring_stack){0}, 0);
    uint64_t before = atomic_load_explicit(total, memory_order_acquire);
    uint64_t stamp;
    do
        stamp = ring_lane_read_clock(lane);
    while (!atomic_compare_exchange_weak(total, &before, before + amount));

    if (__builtin_expect(at != NULL, 1)) {
        uint64_t elapsed = ring_lane_use_stamp(lane, &at, stamp);
        *at++ = RING_FIRST_BRIEF + OWN_COUNTER_ADD;
        at = ring_put_number(ring_put_number(at, elapsed), name);
        at = ring_put_number(at, ring_signed_step(lane->value, before + amount));
        lane->value = before + amount;
        ring_lane_publish(lane, ring_put_number(at, ring_signed_step(0, amount)));
    }
    ring_lane_count_event(lane);
}
