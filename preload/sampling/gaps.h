/* Random gaps between samples. Integers only, so that the program's floating-point flags stay as
 * they are. */
#pragma once

#include <stdint.h>

/* Exponentially distributed with this mean, which is below 2^48. Advances `*state`, which may
 * start with any value. */
uint64_t random_gap(uint64_t *state, uint64_t mean);
