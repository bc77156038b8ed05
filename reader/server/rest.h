/* Spaces out work that repeats, so that three quarters of the time are left for reading. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct rest {
    int64_t until_us, last_cost_us;
};

/* Call when work that began at `start_us` is done. A cost that does not repeat, such as that of
 * reading a library's symbols, earns no rest. */
static inline void rest_after_work(struct rest *rest, int64_t start_us, int64_t shortest_us)
{
    enum { REST_PER_WORK = 3 };
    int64_t end_us = g_get_monotonic_time();
    int64_t usual_cost_us = MIN(end_us - start_us, rest->last_cost_us);
    rest->last_cost_us = end_us - start_us;
    rest->until_us = end_us + MAX(shortest_us, REST_PER_WORK * usual_cost_us);
}
