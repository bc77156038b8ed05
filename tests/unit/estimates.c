#include <math.h>

#include "preload/sampling/gaps.h"
#include "reader/model/estimate.h"
#include "tests/unit/unit.h"

enum { INTERVAL = 512 << 10 };

static void gaps_are_exponential(void **state)
{
    enum { DRAWS = 400000 };
    uint64_t random = 1;
    double sum = 0;
    unsigned beyond[4] = {0};
    (void)state;
    for (int i = 0; i < DRAWS; i++) {
        uint64_t gap = random_gap(&random, INTERVAL);
        sum += (double)gap;
        for (unsigned means = 0; means < 4; means++)
            beyond[means] += gap >= (uint64_t)means * INTERVAL;
    }
    assert_float_equal(sum / DRAWS / INTERVAL, 1, 0.01);
    for (unsigned means = 0; means < 4; means++)
        assert_float_equal((double)beyond[means] / DRAWS, exp(-(double)means), 0.003);
}

/* Samples blocks as the shim does. */
static struct amount estimate_of(uint64_t size, uint64_t count, uint64_t *random)
{
    struct amount sum = {0};
    for (uint64_t block = random_gap(random, INTERVAL) / size; block < count;
         block += 1 + random_gap(random, INTERVAL) / size) {
        struct amount sample = sample_stands_for(size, INTERVAL, *random);
        sum.bytes += sample.bytes;
        sum.blocks += sample.blocks;
    }
    return sum;
}

static void estimates_are_unbiased_and_their_errors_honest(void **state)
{
    enum { RUNS = 400, BYTES = 200 << 20 };
    static const uint64_t sizes[] = {16, 4 << 10, 400 << 10, 1 << 20, 10 << 20};
    uint64_t random = 2;
    (void)state;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        uint64_t count = BYTES / sizes[i];
        double bytes = 0;
        double blocks = 0;
        unsigned outside = 0;
        for (int run = 0; run < RUNS; run++) {
            struct amount estimate = estimate_of(sizes[i], count, &random);
            struct amount error = estimate_error(estimate, (uint32_t)sizes[i], INTERVAL);
            outside += fabs((double)estimate.bytes - BYTES) > (double)error.bytes;
            outside += fabs((double)estimate.blocks - (double)count) > (double)error.blocks;
            assert_true(error.bytes < BYTES / 5);
            bytes += (double)estimate.bytes;
            blocks += (double)estimate.blocks;
        }
        assert_float_equal(bytes / RUNS / BYTES, 1, 0.01);
        assert_float_equal(blocks / RUNS / (double)count, 1, 0.01);
        assert_in_range(outside, 0, 2 * RUNS / 100);
    }
}

static void errors_hold_for_a_mix_of_sizes(void **state)
{
    enum { RUNS = 400 };
    static const struct mix {
        uint32_t small_size, small_count, large_size, large_count;
    } mixes[] = {
        {16, 2000000, 64 << 10, 4000},
        {256 << 10, 100, 1 << 30, 1},
        {100, 500000, 200, 500000},
    };
    uint64_t random = 3;
    (void)state;
    for (const struct mix *mix = mixes; mix < mixes + sizeof mixes / sizeof *mixes; mix++) {
        double blocks = mix->small_count + mix->large_count;
        double bytes =
            (double)mix->small_size * mix->small_count + (double)mix->large_size * mix->large_count;
        unsigned outside = 0;
        for (int run = 0; run < RUNS; run++) {
            struct amount estimate = estimate_of(mix->small_size, mix->small_count, &random);
            amount_add(&estimate, estimate_of(mix->large_size, mix->large_count, &random));
            struct amount error = estimate_error(estimate, mix->small_size, INTERVAL);
            outside += fabs((double)estimate.bytes - bytes) > (double)error.bytes;
            outside += fabs((double)estimate.blocks - blocks) > (double)error.blocks;
        }
        assert_in_range(outside, 0, 2 * RUNS / 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_are_exponential),
        cmocka_unit_test(estimates_are_unbiased_and_their_errors_honest),
        cmocka_unit_test(errors_hold_for_a_mix_of_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
