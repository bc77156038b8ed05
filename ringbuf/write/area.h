/* A part of a ring file that is mapped only as far as it is used, with no descriptor.
 *
 * Window 0 covers the first 2^shift bytes, and each later window as much as all before it. A window
 * is mapped by duplicating the last page of the one before, and never moves. Lock-free. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_MAX_WINDOWS = 26 };

struct ring_area {
    _Atomic(uint8_t *) windows[RING_MAX_WINDOWS];
    uint64_t size;
    uint32_t shift;
    uint32_t page_size;
    bool allocated; /* the file system has already given it all the space that it needs */
};

static inline unsigned ring_area_window(const struct ring_area *area, uint64_t offset)
{
    uint64_t units = offset >> area->shift;
    return units ? 64 - (unsigned)__builtin_clzll(units) : 0;
}

static inline uint64_t ring_area_window_start(const struct ring_area *area, unsigned window)
{
    return window ? UINT64_C(1) << (area->shift + window - 1) : 0;
}

uint64_t ring_area_window_end(const struct ring_area *area, unsigned window);

/* `offset` must be within a range that was prepared. */
static inline void *ring_area_at(struct ring_area *area, uint64_t offset)
{
    unsigned window = ring_area_window(area, offset);
    return atomic_load_explicit(&area->windows[window], memory_order_acquire) +
           (offset - ring_area_window_start(area, window));
}

/* Maps the windows that cover [start, end), which one descriptor reaches at `file_offset` for
 * `start`. `start` begins a window. Returns 0 or a negative errno. */
int ring_area_map_file(struct ring_area *area, uint64_t start, uint64_t end, int fd,
                       uint64_t file_offset);

/* Maps the pages of [start, end) and makes sure that storing there cannot fail for want of disk
 * space. Everything before `start` must have been prepared. */
bool ring_area_prepare(struct ring_area *area, uint64_t start, uint64_t end);

/* Takes prepared pages out of the process's RSS. Their contents stay in the file. */
bool ring_area_drop(struct ring_area *area, uint64_t start, uint64_t end);

/* The part of the process's limit on address space that a ring may take. */
uint64_t ring_area_address_allowance(void);

void ring_area_unmap(struct ring_area *area);
