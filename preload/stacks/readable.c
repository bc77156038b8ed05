#include "preload/stacks/readable.h"

_Atomic uintptr_t readable_pages[READABLE_PAGE_SLOTS];
_Atomic uint64_t readable_epoch;

bool is_readable_slowly(uintptr_t address, size_t size)
{
    if (address + size < address)
        return false;
    uintptr_t last = (address + size - 1) / SMALLEST_PAGE;
    for (uintptr_t page = address / SMALLEST_PAGE; page <= last; page++) {
        if (page_was_readable(page))
            continue;
        if (!page_is_readable(page))
            return false;
        atomic_store_explicit(&readable_pages[page % READABLE_PAGE_SLOTS], ~page,
                              memory_order_relaxed);
    }
    return true;
}

void readable_forget(uintptr_t address, size_t size)
{
    uintptr_t first = address / SMALLEST_PAGE;
    uintptr_t count = (address % SMALLEST_PAGE + size + SMALLEST_PAGE - 1) / SMALLEST_PAGE;
    for (uintptr_t i = 0; i < count && i < READABLE_PAGE_SLOTS; i++) {
        _Atomic uintptr_t *slot = &readable_pages[(first + i) % READABLE_PAGE_SLOTS];
        if (~atomic_load_explicit(slot, memory_order_relaxed) - first < count)
            atomic_store_explicit(slot, 0, memory_order_relaxed);
    }
    readable_epoch++;
}

void readable_forget_all(void)
{
    for (size_t i = 0; i < READABLE_PAGE_SLOTS; i++)
        atomic_store_explicit(&readable_pages[i], 0, memory_order_relaxed);
    readable_epoch++;
}
