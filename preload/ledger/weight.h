/* What a sample stands for, as nearly as the ledger needs it to find its peak and largest stacks.
 * Readers weigh the rows anew. */
#pragma once

#include "preload/state/settings.h"

/* One over the chance that a block of this size holds a sampled byte; 1 at level 0. */
static inline double sample_weight(uint64_t size, unsigned level)
{
    enum { HALVINGS = 16, CERTAIN = 32 };
    if (!level || !size)
        return 1;
    double intervals = (double)size / (double)((uint64_t)settings.sample_bytes << (level - 1));
    if (intervals > CERTAIN)
        return 1;
    /* The chance for a tiny part of the block, doubled up to the whole: the shim has no exp(). */
    double part = intervals / (1 << HALVINGS);
    double chance = part - part * part / 2;
    for (int i = 0; i < HALVINGS; i++)
        chance *= 2 - chance;
    return 1 / chance;
}
