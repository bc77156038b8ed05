/* Turns one ring's stamps into CLOCK_MONOTONIC nanoseconds that never decrease. */
#pragma once

#include "ringbuf/format/layout.h"

enum { TIMEBASE_FRACTION_BITS = 32 };

struct timebase {
    bool counts_ticks;
    struct ring_anchor first, latest;
    uint64_t ns_per_tick; /* with TIMEBASE_FRACTION_BITS */
    uint64_t last_ns;
};

void timebase_init(struct timebase *timebase, const struct ring_header *header);

/* Moves its estimates by `shift_ns`, for a writer in another time namespace. Anchors that are given
 * later must have been moved likewise. */
void timebase_shift(struct timebase *timebase, int64_t shift_ns);

/* Anchors must come in the order of the events. */
void timebase_anchor(struct timebase *timebase, const struct ring_anchor *anchor);

static inline uint64_t timebase_duration_ns(const struct timebase *timebase, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * timebase->ns_per_tick >> TIMEBASE_FRACTION_BITS);
}

static inline uint64_t timebase_estimate(const struct timebase *timebase, uint64_t stamp)
{
    __int128 ticks = (int64_t)(stamp - timebase->latest.stamp);
    return timebase->latest.monotonic_ns +
           (uint64_t)(ticks * timebase->ns_per_tick >> TIMEBASE_FRACTION_BITS);
}

/* Moves on to `ns`, unless the timebase is past it, and returns where it is. */
static inline uint64_t timebase_reach(struct timebase *timebase, uint64_t ns)
{
    timebase->last_ns = ns > timebase->last_ns ? ns : timebase->last_ns;
    return timebase->last_ns;
}
