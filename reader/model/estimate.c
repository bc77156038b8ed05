#include "reader/model/estimate.h"

#include <math.h>

enum { DEVIATIONS = 3 };

static double weight_of(double size, uint64_t interval)
{
    return size > 0 && interval ? -1 / expm1(-size / (double)interval) : 1;
}

static uint64_t whole(double number)
{
    return number < 0x1p63 ? (uint64_t)number : UINT64_C(1) << 63;
}

struct amount sample_stands_for(uint64_t size, uint64_t interval, uint64_t salt)
{
    double weight = weight_of((double)size, interval);
    uint64_t hash = (salt ^ salt >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    double below_one = (double)(hash >> 40) * 0x1p-24;
    return (struct amount){whole((double)size * weight + 0.5), whole(weight + below_one)};
}

struct amount samples_stand_for(struct amount samples, uint32_t sample_bytes, unsigned level)
{
    if (!level || !samples.blocks)
        return samples;
    double weight = weight_of((double)samples.bytes / (double)samples.blocks,
                              (uint64_t)sample_bytes << (level - 1));
    return (struct amount){whole((double)samples.bytes * weight + 0.5),
                           whole((double)samples.blocks * weight + 0.5)};
}

/* A count varies most if all its blocks are the smallest. Bytes vary most if all are of the mean
 * size, unless a few large blocks, which hardly vary, have raised that above the worst size. */
struct amount estimate_error(struct amount estimate, uint32_t least_size, uint64_t interval)
{
    static const double worst_size_in_intervals = 1.5936; /* the maximum of s^2 / (e^s - 1) */
    if (!estimate.blocks)
        return (struct amount){0};
    double blocks = (double)estimate.blocks;
    double mean = (double)estimate.bytes / blocks;
    double least = fmin(fmax(least_size, 1), mean);
    double worst = fmax(least, fmin(mean, worst_size_in_intervals * (double)interval));
    double others = weight_of(least, interval) - 1;
    double rounding = fmin(others, 0.25) / (others + 1);
    return (struct amount){
        whole(ceil(DEVIATIONS * worst * sqrt(blocks * (weight_of(worst, interval) - 1)))),
        whole(DEVIATIONS * sqrt(blocks * (others + rounding)) + 0.5)};
}

uint64_t estimate_largest_error(uint64_t bytes, uint64_t interval)
{
    return whole(DEVIATIONS * sqrt(((double)bytes + (double)interval) * (double)interval));
}
