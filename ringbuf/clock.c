#include "ringbuf/clock.h"

enum { NS_PER_SECOND = 1000000000, ANCHOR_TRIES = 4, UNINTERRUPTED_TICKS = 1000 };

int (*ring_clock_gettime)(clockid_t clock, struct timespec *time) = clock_gettime;

uint64_t ring_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    ring_clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t ring_clock_next_in_sequence(struct ring_header *header)
{
    bool coarse = header->clock == TRACE_CLOCK_COARSE;
    uint64_t now = ring_clock_ns(coarse ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
    uint64_t last = atomic_load_explicit(&header->last_stamp, memory_order_relaxed);
    uint64_t stamp;
    /* A reader that sees this stamp must see every event that this thread has seen published. */
    do
        stamp = now > last ? now : last + 1;
    while (!atomic_compare_exchange_weak_explicit(&header->last_stamp, &last, stamp,
                                                  memory_order_acq_rel, memory_order_relaxed));
    return stamp;
}

uint64_t ring_clock_horizon(const struct ring_header *header)
{
    if (header->clock != TRACE_CLOCK_TSC)
        return atomic_load_explicit(&header->last_stamp, memory_order_acquire);

    uint64_t now = ring_read_tsc_in_order();
#if defined(__x86_64__)
    /* The reader's next loads must not run before the clock is read. */
    __builtin_ia32_lfence();
#endif
    return now;
}

struct ring_anchor ring_clock_anchor(enum trace_clock clock)
{
    struct ring_anchor anchor;
    /* Being descheduled between the readings would put them apart. */
    for (int tries = 0; tries < ANCHOR_TRIES; tries++) {
        uint64_t before = ring_clock_ticks(clock);
        anchor.monotonic_ns = ring_clock_ns(CLOCK_MONOTONIC);
        anchor.wall_ns = (int64_t)ring_clock_ns(CLOCK_REALTIME);
        uint64_t taken = ring_clock_ticks(clock) - before;
        anchor.stamp = clock == TRACE_CLOCK_TSC ? before + taken / 3 : anchor.monotonic_ns;
        if (taken < UNINTERRUPTED_TICKS)
            break;
    }
    return anchor;
}
