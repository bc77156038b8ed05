#include "reader/analyses/growth/resizes.h"

/* The first block, and three larger ones. */
enum { FEWEST_ADDITIONS = 4, LARGEST_FACTOR = 4 };

/* A block that moves to another of the site's stacks is in neither's floor for that epoch. */
static struct amount level_at(const struct epoch_level *epochs, unsigned count, unsigned epoch)
{
    struct amount own = epochs[epoch].floor;
    if (!epoch || epoch + 1 == count)
        return own;
    struct amount before = epochs[epoch - 1].floor;
    return own.bytes < before.bytes && before.bytes <= epochs[epoch + 1].floor.bytes ? before : own;
}

/* The latest epoch up to `epoch` whose level is a fifth above the one before, or 0. */
static unsigned find_step(const struct amount *levels, unsigned epoch)
{
    while (epoch && levels[epoch].bytes <= levels[epoch - 1].bytes + levels[epoch - 1].bytes / 5)
        epoch--;
    return epoch;
}

static uint64_t bytes_given_back(const struct amount *levels, unsigned last)
{
    uint64_t sum = 0;
    for (unsigned epoch = 1; epoch <= last; epoch++)
        sum += levels[epoch - 1].bytes - MIN(levels[epoch - 1].bytes, levels[epoch].bytes);
    return sum;
}

/* At a steady rate, each wait is longer than the last by the factor of the sizes. The margin is for
 * the epochs' rounding, and for a rate that wavers. */
static double when_next_is_due(const struct amount *levels, unsigned previous, unsigned latest)
{
    double factor = (double)levels[latest].bytes / (double)levels[latest - 1].bytes;
    double wait = latest - previous;
    return latest + (wait + MAX(1, wait / 4)) * MIN(factor, LARGEST_FACTOR);
}

/* As many blocks as before, but larger. Samples may have missed the smallest. */
static bool is_resize(const struct amount *levels, unsigned step, uint64_t least_block)
{
    struct amount before = levels[step - 1];
    struct amount after = levels[step];
    if (!after.blocks || after.bytes / after.blocks < least_block)
        return false;
    return after.blocks <= before.blocks || (least_block && !before.blocks);
}

unsigned epoch_of_latest_resize(const struct stack_levels *site, struct resize_bounds bounds)
{
    if (site->additions < FEWEST_ADDITIONS)
        return 0;
    struct amount levels[MOST_EPOCHS] = {0};
    for (unsigned epoch = 0; epoch < bounds.count; epoch++)
        levels[epoch] = level_at(site->closed, bounds.count, epoch);
    unsigned last = bounds.count - 1;
    while (last > bounds.last_busy && !levels[last].bytes)
        last--;
    unsigned latest = find_step(levels, last);
    unsigned previous = latest ? find_step(levels, latest - 1) : 0;
    if (!previous || !levels[latest - 1].bytes ||
        !is_resize(levels, previous, bounds.least_block) ||
        !is_resize(levels, latest, bounds.least_block))
        return 0;
    double held_until = last + 1 < bounds.count ? last + 1 : bounds.present;
    uint64_t tolerance = levels[latest].bytes / 16 + 2 * bounds.least_block;
    bool grows = bytes_given_back(levels, last) <= tolerance &&
                 held_until <= when_next_is_due(levels, previous, latest);
    return grows ? latest : 0;
}
