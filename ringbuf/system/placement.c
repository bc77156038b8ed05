#include "ringbuf/system/placement.h"

#include <stdatomic.h>

enum { LARGEST_PAGE = 64 << 10, HUGE_PAGE = 2 << 20 };

/* The kernel hands out addresses from the libraries downwards, and seldom gets this far. */
#define DISTANCE (UINT64_C(256) << 30)
/* A line of forked children goes round it, since none inherits its parent's mappings. */
#define ZONE_SIZE (DISTANCE / 2)

static _Atomic uintptr_t zone;
static _Atomic uint64_t taken;

void placement_begin(void)
{
    uintptr_t library = (uintptr_t)&zone;
    /* Valgrind and emulators load libraries low, and lay memory out in their own way. */
    if (library / 2 > DISTANCE)
        zone = (library - DISTANCE) / HUGE_PAGE * HUGE_PAGE;
}

uintptr_t placement_take(size_t size, uint64_t file_offset)
{
    if (!zone)
        return 0;
    uint64_t slack = size < HUGE_PAGE ? 0 : HUGE_PAGE;
    uint64_t room = (size + slack + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE;
    uintptr_t start = zone + atomic_fetch_add(&taken, room) % ZONE_SIZE;
    return slack ? start + (file_offset - start) % HUGE_PAGE : start;
}
