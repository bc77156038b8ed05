#include "ringbuf/system/clock.h"

enum { NS_PER_SECOND = 1000000000, ANCHOR_TRIES = 4, UNINTERRUPTED_TICKS = 1000 };

int (*ring_clock_gettime)(clockid_t clock, struct timespec *time) = clock_gettime;

/* The C library's precise clocks read the TSC too. */
static atomic_bool only_coarse_clocks;

uint64_t ring_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    if (atomic_load_explicit(&only_coarse_clocks, memory_order_relaxed))
        clock = clock == CLOCK_REALTIME ? CLOCK_REALTIME_COARSE : CLOCK_MONOTONIC_COARSE;
    ring_clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void ring_clock_give_up_tsc(struct ring_header *header)
{
    if (header && header->clock == TRACE_CLOCK_TSC && !header->tsc_lost) {
        header->last_tsc_anchor = ring_clock_anchor(TRACE_CLOCK_TSC);
        header->last_stamp = header->last_tsc_anchor.stamp;
        header->tsc_lost = true;
    }
    only_coarse_clocks = true;
}

/* Where the TSC would be at `monotonic_ns`, or when it was last read if that is later. */
static struct ring_anchor estimate_tsc(const struct ring_header *header, uint64_t monotonic_ns)
{
    const struct ring_anchor *first = &header->anchors[0];
    struct ring_anchor last = header->last_tsc_anchor;
    uint64_t passed = monotonic_ns > last.monotonic_ns ? monotonic_ns - last.monotonic_ns : 0;
    double rate =
        (double)(last.stamp - first->stamp) / (double)(last.monotonic_ns - first->monotonic_ns + 1);
    return (struct ring_anchor){last.stamp + (uint64_t)((double)passed * rate),
                                last.monotonic_ns + passed, last.wall_ns + (int64_t)passed};
}

struct ring_anchor ring_clock_anchor_for(const struct ring_header *header)
{
    return header->tsc_lost ? estimate_tsc(header, ring_clock_ns(CLOCK_MONOTONIC))
                            : ring_clock_anchor(header->clock);
}

uint64_t ring_clock_next_in_sequence(struct ring_header *header)
{
    bool coarse = header->clock == TRACE_CLOCK_COARSE;
    uint64_t now = ring_clock_ns(coarse ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
    if (__builtin_expect(header->clock == TRACE_CLOCK_TSC, 0))
        now = estimate_tsc(header, now).stamp;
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
    if (header->clock != TRACE_CLOCK_TSC || header->tsc_lost)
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
