#include "reader/sources/ring/timebase.h"

enum {
    /* An anchor that agrees this well would only add its own jitter to the times. */
    TOLERANCE_NS = 1000,
    /* Across a suspend the two clocks part, which says nothing about the rate. */
    LARGEST_RATE_CHANGE_SHARE = 50,
};

#define ONE (UINT64_C(1) << TIMEBASE_FRACTION_BITS)

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static uint64_t rate_between(const struct ring_anchor *from, const struct ring_anchor *to)
{
    if (to->stamp <= from->stamp || to->monotonic_ns <= from->monotonic_ns)
        return ONE;
    return (uint64_t)((unsigned __int128)(to->monotonic_ns - from->monotonic_ns) * ONE /
                      (to->stamp - from->stamp));
}

void timebase_init(struct timebase *timebase, const struct ring_header *header)
{
    *timebase = (struct timebase){.ns_per_tick = ONE, .last_ns = header->identity.start_ns};
    if (header->clock == TRACE_CLOCK_TSC) {
        timebase->counts_ticks = true;
        timebase->first = header->anchors[0];
        timebase->latest = header->anchors[1];
        timebase->ns_per_tick = rate_between(&timebase->first, &timebase->latest);
    }
}

void timebase_shift(struct timebase *timebase, int64_t shift_ns)
{
    timebase->first.monotonic_ns += (uint64_t)shift_ns;
    timebase->latest.monotonic_ns += (uint64_t)shift_ns;
}

void timebase_anchor(struct timebase *timebase, const struct ring_anchor *anchor)
{
    if (!timebase->counts_ticks ||
        distance(timebase_estimate(timebase, anchor->stamp), anchor->monotonic_ns) < TOLERANCE_NS)
        return;
    uint64_t rate = rate_between(&timebase->first, anchor);
    if (distance(rate, timebase->ns_per_tick) < timebase->ns_per_tick / LARGEST_RATE_CHANGE_SHARE)
        timebase->ns_per_tick = rate;
    timebase->latest = *anchor;
}
