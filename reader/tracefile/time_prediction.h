/* The part of prediction.h that is about time.
 *
 * The time between two events is stored as a number of steps, and the nanoseconds by which those
 * miss it. Many processors' clocks really do tick in steps of almost exactly TIME_STEP_NS. So both
 * ends learn the step's true length and follow its fraction, and then the steps seldom miss. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    TIME_STEP_NS = 10,
    LONG_TIME = 255, /* steps */
    FRACTION_BITS = 24,
    FRACTION_MASK = (1 << FRACTION_BITS) - 1,
    /* With these two, a miss always fits in a byte. */
    LARGEST_EXCESS = FRACTION_MASK / 16,
    MOST_FOLLOWED_STEPS = 1024,
    /* In a longer time, the excess could be taken for another step. */
    MOST_TELLING_STEPS = 64,
    TIMES_PER_LESSON = 2048,
};

struct time_prediction {
    uint64_t time_ns;
    int64_t fraction, excess; /* of `time_ns`, and of a step over TIME_STEP_NS; fixed-point */
    int64_t steps_seen, excess_ns_seen;
    uint32_t times_seen;
    bool learns; /* not in version 1 */
};

static inline int64_t drift_after(const struct time_prediction *times, uint64_t steps)
{
    return times->fraction + (int64_t)MIN(steps, MOST_FOLLOWED_STEPS) * times->excess;
}

/* When so many more steps will have passed. */
static inline uint64_t time_after(const struct time_prediction *times, uint64_t steps)
{
    return times->time_ns + steps * TIME_STEP_NS +
           (uint64_t)(drift_after(times, steps) >> FRACTION_BITS);
}

static inline void learn_time(struct time_prediction *times, uint64_t steps, int missed_ns)
{
    uint64_t time_ns = time_after(times, steps) + (uint64_t)missed_ns;
    if (G_LIKELY(times->learns)) {
        /* After a miss, the nearest fraction that would have hit. */
        int64_t fraction = drift_after(times, steps) & FRACTION_MASK;
        times->fraction =
            CLAMP(fraction - missed_ns * (int64_t)(FRACTION_MASK + 1), 0, FRACTION_MASK);
        int64_t if_telling = -(int64_t)(steps <= MOST_TELLING_STEPS);
        times->steps_seen += (int64_t)steps & if_telling;
        times->excess_ns_seen +=
            (int64_t)(time_ns - times->time_ns - steps * TIME_STEP_NS) & if_telling;
        if (G_UNLIKELY(++times->times_seen % TIMES_PER_LESSON == 0)) {
            int64_t excess = times->excess_ns_seen * (FRACTION_MASK + 1) / (times->steps_seen + 1);
            times->excess = CLAMP(excess, -LARGEST_EXCESS, LARGEST_EXCESS);
        }
    }
    times->time_ns = time_ns;
}
