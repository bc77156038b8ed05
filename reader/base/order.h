/* What sorting functions share. */
#pragma once

#include <stdint.h>

/* A comparison's result, for sorting in descending order. */
static inline int larger_first(uint64_t left, uint64_t right)
{
    return (left < right) - (left > right);
}
