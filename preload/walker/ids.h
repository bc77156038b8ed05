/* Lists of frame ids, handled four at a time. */
#pragma once

#include <stdint.h>

/* So many ids past the end of every list can be read and written. */
enum { ID_PADDING = 3 };

typedef int32_t four_ids __attribute__((vector_size(16), aligned(4), may_alias));

/* How many of the first `count` ids are the same before the first that is not. No branch depends on
 * the answer, as it is hard to predict. */
static inline uint32_t ids_common_prefix(const uint32_t *a, const uint32_t *b, uint32_t count)
{
    four_ids same_so_far = {-1, -1, -1, -1};
    four_ids matches = {0};
    for (uint32_t i = 0; i < count; i += 4) {
        same_so_far &= *(const four_ids *)&a[i] == *(const four_ids *)&b[i];
        matches -= same_so_far;
    }
    four_ids first_difference = matches * 4 + (four_ids){0, 1, 2, 3};
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; lane++)
        count = (uint32_t)first_difference[lane] < count ? (uint32_t)first_difference[lane] : count;
    return count;
}

static inline void ids_copy(uint32_t *to, const uint32_t *from, uint32_t count)
{
    for (uint32_t i = 0; i < count; i += 4)
        *(four_ids *)&to[i] = *(const four_ids *)&from[i];
}
