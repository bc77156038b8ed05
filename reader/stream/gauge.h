/* An amount that rises and falls, and its highest level. */
#pragma once

#include "reader/stream/step.h"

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

/* The one place where a level moves. `change` wraps around if it is a fall. */
static inline void move_gauges(struct gauge *of_process, struct gauge *of_all, uint64_t change,
                               struct step *step, uint64_t time_ns)
{
    if (gauge_add(of_process, change, time_ns))
        step->flags |= STEP_PEAK_OF_PROCESS;
    if (gauge_add(of_all, change, time_ns))
        step->flags |= STEP_PEAK_OF_ALL;
    step->levels = (struct step_levels){of_process->level, of_all->level};
}
