/* What sorting functions share. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

/* A comparison's result, for sorting in descending order. */
static inline int larger_first(uint64_t left, uint64_t right)
{
    return (left < right) - (left > right);
}

static inline int compare_numbers_at(const void *left, const void *right, void *offset)
{
    return larger_first(G_STRUCT_MEMBER(const uint64_t, right, (size_t)offset),
                        G_STRUCT_MEMBER(const uint64_t, left, (size_t)offset));
}

/* Sorts a GArray of `type` by a uint64_t member, the smallest first. Equals keep their order. */
#define sort_by_member(array, type, member)                                    \
    (G_STATIC_ASSERT_EXPR(sizeof(((type *)NULL)->member) == sizeof(uint64_t)), \
     g_array_sort_with_data(array, compare_numbers_at, GSIZE_TO_POINTER(offsetof(type, member))))
