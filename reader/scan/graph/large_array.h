/* Arrays with an entry for each block, whose page faults would cost more than their use. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>

/* Zeroed, and freed with g_free(). What is never touched takes no memory. */
#define LARGE_ARRAY(type, count) ((type *)large_array(count, sizeof(type)))

static inline void *large_array(size_t count, size_t entry_size)
{
    const uintptr_t huge_page = 2 << 20;
    char *array = g_malloc0_n(count + 1, entry_size);
    uintptr_t start = ((uintptr_t)array + huge_page) & -huge_page;
    uintptr_t end = ((uintptr_t)array + count * entry_size) & -huge_page;
    if (start < end)
        madvise((void *)start, end - start, MADV_HUGEPAGE);
    return array;
}
