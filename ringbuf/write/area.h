/* A part of a ring file that is mapped only as far as it is used, with no descriptor.
 *
 * Segment 0 covers the first 2^shift bytes, and each later segment as much as all before it. A
 * segment is mapped by duplicating the last page of the one before, and never moves. Lock-free. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ringbuf/system/invariant.h"

enum { RING_MAX_SEGMENTS = 26 };

struct ring_area {
    _Atomic(uint8_t *) segments[RING_MAX_SEGMENTS];
    uint64_t size;
    uint64_t file_offset; /* add this to an offset in the part that grows */
    uint32_t shift;
    uint32_t page_size;
    uint32_t allowances; /* it may map this many times ring_area_address_allowance() */
    bool allocated;      /* the file system has already given it all the space that it needs */
};

static inline unsigned ring_area_segment(const struct ring_area *area, uint64_t offset)
{
    uint64_t units = offset >> area->shift;
    return units ? 64 - (unsigned)__builtin_clzll(units) : 0;
}

static inline uint64_t ring_area_segment_start(const struct ring_area *area, unsigned segment)
{
    return segment ? UINT64_C(1) << (area->shift + segment - 1) : 0;
}

uint64_t ring_area_segment_end(const struct ring_area *area, unsigned segment);

/* `offset` must be within a range that was prepared. */
static inline void *ring_area_at(struct ring_area *area, uint64_t offset)
{
    unsigned segment = ring_area_segment(area, offset);
    INVARIANT(offset < area->size && area->segments[segment]);
    return atomic_load_explicit(&area->segments[segment], memory_order_acquire) +
           (offset - ring_area_segment_start(area, segment));
}

/* Maps the segments that cover [start, end), which one descriptor reaches at `file_offset` for
 * `start`. `start` begins a segment. Returns 0 or a negative errno. */
int ring_area_map_file(struct ring_area *area, uint64_t start, uint64_t end, int fd,
                       uint64_t file_offset);

/* Maps the pages of [start, end) and makes sure that storing there cannot fail for want of disk
 * space. Everything before `start` must have been prepared. */
bool ring_area_prepare(struct ring_area *area, uint64_t start, uint64_t end);

/* Takes prepared pages out of the process's RSS. Their contents stay in the file. */
bool ring_area_drop(struct ring_area *area, uint64_t start, uint64_t end);

/* The part of a limit on address space that a ring's blocks may take, and of the process's own. */
uint64_t ring_area_allowance_under(uint64_t limit);
uint64_t ring_area_address_allowance(void);

/* Whether a mapped segment holds the address. */
bool ring_area_contains(const struct ring_area *area, uintptr_t address);

/* Undoes mlockall for what is mapped. */
void ring_area_unlock(const struct ring_area *area);

void ring_area_unmap(struct ring_area *area);
