/* The part of a ring that is never overwritten. An entry is published by whatever refers to it. */
#pragma once

#include "ringbuf/write/writer.h"

/* A zeroed entry, or 0 if there is no room. `size` is not 0, and
 * `alignment` is a power of two. */
ring_ref ring_table_add(struct ring_writer *ring, size_t size, size_t alignment);

static inline void *ring_table_at(struct ring_writer *ring, ring_ref entry)
{
    return ring_area_at(&ring->tables, (uint64_t)entry * RING_TABLE_UNIT);
}

/* A struct ring_text holding the first RING_MAX_TEXT bytes, or 0. */
ring_ref ring_table_add_text(struct ring_writer *ring, const char *bytes, size_t length);

/* Puts a filled-in entry at the head of `list`. `next` is the entry's own link. */
void ring_table_push(_Atomic ring_ref *list, ring_ref entry, ring_ref *next);

/* Makes the next `bytes` of entries need no system call, as far as that is possible. */
bool ring_table_prepare(struct ring_writer *ring, uint64_t bytes);
