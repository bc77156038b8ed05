#include "tests/unit/unit.h"

#include <glib.h>

#include "reader/sources/ring/timebase.h"

enum {
    MILLISECOND = 1000000,
    /* A lane anchors at least this often while it writes, and after any longer silence. */
    ANCHOR_INTERVAL_TICKS = 1 << 24,
    JITTER_NS = 200,
};

#define HOUR (3600e9)
#define TICKS_PER_NS 2.9

/* The true clocks. NTP may slew the monotonic one by up to 500 parts in a million. */
struct clocks {
    long double ticks, ns;
    double slew;
    GRand *random;
};

static void pass(struct clocks *clocks, double ticks)
{
    clocks->ticks += ticks;
    clocks->ns += ticks / TICKS_PER_NS * (1 + clocks->slew);
}

static struct ring_anchor read_anchor(const struct clocks *clocks)
{
    return (struct ring_anchor){
        .stamp = (uint64_t)clocks->ticks,
        .monotonic_ns = (uint64_t)clocks->ns + g_rand_int_range(clocks->random, 0, JITTER_NS),
    };
}

static struct clocks start(struct timebase *timebase, uint32_t seed)
{
    struct clocks clocks = {.ticks = 7e15, .ns = 1e15, .random = g_rand_new_with_seed(seed)};
    struct ring_header header = {.clock = TRACE_CLOCK_TSC, .anchors[0] = read_anchor(&clocks)};
    header.identity.start_ns = header.anchors[0].monotonic_ns;
    pass(&clocks, 100000 * TICKS_PER_NS);
    header.anchors[1] = read_anchor(&clocks);
    timebase_init(timebase, &header);
    return clocks;
}

/* An anchor, and the last event that it has to serve. */
static void write_until_next_anchor(struct timebase *timebase, struct clocks *clocks)
{
    struct ring_anchor anchor = read_anchor(clocks);
    timebase_anchor(timebase, &anchor);
    pass(clocks, ANCHOR_INTERVAL_TICKS);
    uint64_t ns = timebase_reach(timebase, timebase_estimate(timebase, (uint64_t)clocks->ticks));
    assert_in_range(ns, (uint64_t)clocks->ns - MILLISECOND, (uint64_t)clocks->ns + MILLISECOND);
}

static void stays_within_a_millisecond_over_hours_of_drift(void **state)
{
    (void)state;
    for (uint32_t seed = 0; seed < 10; seed++) {
        struct timebase timebase;
        struct clocks clocks = start(&timebase, seed);
        for (long double end = clocks.ns + 48 * HOUR; clocks.ns < end;) {
            clocks.slew = g_rand_double_range(clocks.random, -500e-6, 500e-6);
            for (int i = g_rand_int_range(clocks.random, 0, 2000); i > 0; i--)
                write_until_next_anchor(&timebase, &clocks);
            pass(&clocks, g_rand_double(clocks.random) * HOUR * TICKS_PER_NS);
        }
        g_rand_free(clocks.random);
    }
}

static void a_suspend_does_not_change_the_rate(void **state)
{
    (void)state;
    struct timebase timebase;
    struct clocks clocks = start(&timebase, 0);
    for (int i = 0; i < 1000; i++) {
        clocks.ticks += i == 500 ? 8 * HOUR * TICKS_PER_NS : 0;
        write_until_next_anchor(&timebase, &clocks);
    }
    assert_in_range(timebase_duration_ns(&timebase, 2900000), 999000, 1001000);
    g_rand_free(clocks.random);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stays_within_a_millisecond_over_hours_of_drift),
        cmocka_unit_test(a_suspend_does_not_change_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
