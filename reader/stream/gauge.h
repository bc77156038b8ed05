/* An amount that rises and falls, and its highest level. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct gauge {
    uint64_t level, peak;
    uint64_t peak_time_ns; /* when the peak was first reached; 0 if the level never rose */
};

/* The memory of a process, or of all selected ones together. */
struct memory_gauges {
    struct gauge heap, mapped, rss;
};

/* True if this makes a new peak. The sum wraps, so `amount` may be a difference that is negative.
 */
static inline bool gauge_add(struct gauge *gauge, uint64_t amount, uint64_t time_ns)
{
    gauge->level += amount;
    if (gauge->level <= gauge->peak)
        return false;
    gauge->peak = gauge->level;
    gauge->peak_time_ns = time_ns;
    return true;
}

static inline void gauge_remove(struct gauge *gauge, uint64_t amount)
{
    gauge->level -= amount;
}

static inline void gauge_forget_peak(struct gauge *gauge, uint64_t time_ns)
{
    gauge->peak = gauge->level;
    gauge->peak_time_ns = time_ns;
}
