#include "preload/sampling/gaps.h"

enum { FRACTION_BITS = 20 };

/* With 32 bits of fraction. */
#define LN_2 UINT64_C(2977044472)

static uint64_t next_random(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    unsigned __int128 product = (unsigned __int128)*state * (*state ^ UINT64_C(0xd6e8feb86659fd93));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* -log2(number / 2^64), with FRACTION_BITS. Each squaring of the mantissa gives one bit. */
static uint64_t negative_log2(uint64_t number)
{
    unsigned zeros = (unsigned)__builtin_clzll(number | 1);
    uint64_t mantissa = (number | 1) << zeros >> 32;
    uint64_t fraction = 0;
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        uint64_t square = mantissa * mantissa;
        uint64_t carry = square >> 63;
        fraction = fraction << 1 | carry;
        mantissa = square >> (31 + carry);
    }
    return ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
}

uint64_t random_gap(uint64_t *state, uint64_t mean)
{
    uint64_t in_means = negative_log2(next_random(state)) * LN_2 >> 32;
    return (uint64_t)((unsigned __int128)in_means * mean >> FRACTION_BITS);
}
