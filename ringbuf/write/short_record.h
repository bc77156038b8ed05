/* The short form of the commonest of a program's own events, which is inlined into the shim. Next
 * to the clock, an event's cost is its bytes, for which the kernel has to provide pages. */
#pragma once

#include "ringbuf/write/lane.h"

struct ring_short_record {
    enum user_event_kind kind; /* up to USER_COUNTER_ADD */
    ring_ref name;
    uint64_t value, amount;
};

/* As ring_put_number(), but faster for a number that is nearly always small. */
static inline uint8_t *ring_put_small_number(uint8_t *at, uint64_t number)
{
    if (__builtin_expect(number >= 0x80, 0))
        return ring_put_number(at, number);
    *at = (uint8_t)(number * 2 + 1);
    return at + 1;
}

__attribute__((always_inline)) static inline uint8_t *
ring_lane_put_short_record(struct ring_lane *lane, uint8_t *at, uint64_t elapsed,
                           struct ring_short_record record)
{
    INVARIANT(record.kind <= USER_COUNTER_ADD && record.name != 0);
    uint8_t *tag = at;
    *tag = (uint8_t)(RING_FIRST_REPEAT + record.kind);
    at = ring_put_small_number(at + 1, elapsed);
    if (__builtin_expect(record.name != lane->name, 0)) {
        *tag = (uint8_t)(RING_FIRST_SHORT_RECORD + record.kind);
        lane->name = record.name;
        at = ring_put_number(at, record.name);
    }
    if (record.kind == USER_COUNTER || record.kind == USER_COUNTER_ADD) {
        at = ring_put_small_number(at, ring_signed_step(lane->value, record.value));
        lane->value = record.value;
    }
    if (record.kind == USER_COUNTER_ADD)
        at = ring_put_small_number(at, ring_signed_step(0, record.amount));
    return at;
}

__attribute__((always_inline)) static inline void
ring_lane_sum_short_record(struct ring_lane *lane, struct ring_short_record record)
{
    bool has_value = record.kind == USER_COUNTER || record.kind == USER_COUNTER_ADD;
    const uint64_t words[RING_MAX_WORDS] = {
        [USER_WORD_KIND] = record.kind,
        [USER_WORD_NAME] = record.name,
        [USER_WORD_FIRST] = has_value ? record.value : 0,
        [USER_WORD_SECOND] = record.kind == USER_COUNTER_ADD ? record.amount : 0,
    };
    ring_lane_add_to_sum(lane,
                         ring_general_summand(lane->stamp, RING_USER_EVENT, words, 0, NULL, 0));
}

/* Ends an event that was opened at `at`, which is NULL if there was no block. */
static inline void ring_lane_finish_short_record(struct ring_lane *lane, uint8_t *at,
                                                 uint64_t stamp, struct ring_short_record record)
{
    if (__builtin_expect(at != NULL, 1)) {
        uint64_t elapsed = ring_lane_use_stamp(lane, &at, stamp);
        ring_lane_publish(lane, ring_lane_put_short_record(lane, at, elapsed, record));
        ring_lane_sum_short_record(lane, record);
    }
    ring_lane_count_event(lane);
}

/* Stamps and publishes an event that is not an addition. */
static inline void ring_lane_write_short_record(struct ring_lane *lane,
                                                struct ring_short_record record)
{
    uint8_t *at = ring_lane_open(lane, &(const struct ring_stack){0}, 0);
    ring_lane_finish_short_record(lane, at, ring_lane_read_clock(lane), record);
}

/* Adds to a total that threads share, and writes an USER_COUNTER_ADD. The stamp is read between the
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
    ring_lane_finish_short_record(
        lane, at, stamp,
        (struct ring_short_record){USER_COUNTER_ADD, name, before + amount, amount});
}

/* ring_lane_write_short_record() without a call, and so with few registers to save. False, with
 * nothing done, if the event needs a new block, an anchor or another clock. */
__attribute__((always_inline)) static inline bool
ring_lane_try_short_record(struct ring_lane *lane, const struct ring_writer *ring,
                           struct ring_short_record record)
{
    uint64_t control = lane->control;
    uint32_t length = ring_control_length(control);
    bool concurrent = atomic_load_explicit(&ring->concurrent, memory_order_relaxed);
    if (__builtin_expect(ring->clock != TRACE_CLOCK_TSC || !lane->block ||
                             length > sizeof lane->block->records - RING_MAX_BARE_SIZE ||
                             !ring_lane_hold_block(lane, control, concurrent),
                         0))
        return false;

    struct ring_block *block = lane->block;
    uint64_t stamp = concurrent ? ring_read_tsc_in_order() : ring_read_tsc();
    uint64_t elapsed = stamp - lane->stamp;
    if (__builtin_expect(stamp >= lane->anchor_due || (int64_t)elapsed < 0, 0)) {
        atomic_store_explicit(&block->control, control, memory_order_release);
        return false;
    }
    lane->stamp = stamp;
    uint8_t *start = block->records + length;
    control += (uint64_t)(ring_lane_put_short_record(lane, start, elapsed, record) - start)
               << RING_LENGTH_SHIFT;
    lane->control = control;
    /* A reader or claimer that sees this length must see the bytes within it. */
    atomic_store_explicit(&block->control, control, memory_order_release);
    ring_lane_sum_short_record(lane, record);
    ring_lane_count_event(lane);
    return true;
}
