/* What a sampled block stands for. Each allocated byte is sampled with a chance of one in the
 * interval, so a block's weight is one over its chance of holding such a byte. */
#pragma once

#include <stdint.h>

/* So many bytes in so many blocks. */
struct amount {
    uint64_t bytes, blocks;
};

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->bytes += part.bytes;
    sum->blocks += part.blocks;
}

static inline void amount_subtract(struct amount *sum, struct amount part)
{
    sum->bytes -= part.bytes;
    sum->blocks -= part.blocks;
}

/* For samples of about one size. At level 0 they are no samples, and stand for themselves. */
struct amount samples_stand_for(struct amount samples, uint32_t sample_bytes, unsigned level);

/* `salt` differs from sample to sample, and decides which way a fraction of a block is rounded. */
struct amount sample_stands_for(uint64_t size, uint64_t interval, uint64_t salt);

/* How far a sum of such estimates may be from the truth: three standard deviations, for the worst
 * mix of sizes from `least_size` up. That is 0 if it is unknown. */
struct amount estimate_error(struct amount estimate, uint32_t least_size, uint64_t interval);

/* The smaller of two least sizes, of which either may be 0 for none. */
static inline uint32_t lesser_size(uint32_t a, uint32_t b)
{
    return a && (!b || a < b) ? a : b;
}

/* The same for bytes in blocks of any sizes. It allows for there having been few samples, or none.
 */
uint64_t estimate_largest_error(uint64_t bytes, uint64_t interval);
