/* Makes it safe to follow pointers that belong to another runtime. The kernel is asked about each
 * page once, and its answer is kept until the program unmaps that page. Lock-free.
 *
 * The C library's own unmapping is not seen. So what is kept is good for pointers that were never
 * right; for one that may have been right a moment ago, forget everything first. */
#pragma once

#include <stdatomic.h>

#include "preload/walker/stack_memory.h"

enum { READABLE_PAGE_SLOTS = 4096 };

/* Each holds the complement of a page's number, so that 0 is no page. */
extern __attribute__((visibility("hidden"))) _Atomic uintptr_t readable_pages[READABLE_PAGE_SLOTS];

/* Changes whenever something is forgotten, or a watched block may have been freed. Until then, what
 * was readable still is. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t readable_epoch;

static inline bool page_was_readable(uintptr_t page)
{
    return atomic_load_explicit(&readable_pages[page % READABLE_PAGE_SLOTS],
                                memory_order_relaxed) == ~page;
}

bool is_readable_slowly(uintptr_t address, size_t size);

/* `size` is not 0. False also if the question may not be asked. */
static inline bool is_readable(uintptr_t address, size_t size)
{
    bool is_in_one_page = address % SMALLEST_PAGE + size <= SMALLEST_PAGE;
    return __builtin_expect(is_in_one_page && page_was_readable(address / SMALLEST_PAGE), 1) ||
           is_readable_slowly(address, size);
}

void readable_forget(uintptr_t address, size_t size);
void readable_forget_all(void);
