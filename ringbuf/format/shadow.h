/* The shadow, in which a free finds its block's row. It is in the traced process's private memory,
 * and is described here because a reader that has stopped the process can list its blocks from it.
 *
 * It has a 4-byte slot for each 32 bytes of address space, in leaves under a tree of pointers. The
 * main plane serves any block that is alone in its 32 bytes, as all of glibc's are. Smaller blocks
 * go to one of four further planes, by their offset within those bytes. */
#pragma once

#include "ringbuf/format/ledger.h"

enum {
    SHADOW_GRANULE_BITS = 5,
    SHADOW_OFFSET_BITS = 2, /* in units of 8 bytes */
    SHADOW_LEAF_BITS = 10,
    SHADOW_NODE_BITS = 12,
    SHADOW_NODE_LEVELS = 3,
    /* A slot's number is its plane above its granule. */
    SHADOW_PLANE_SHIFT = 48 - SHADOW_GRANULE_BITS,
    SHADOW_MAIN_PLANE = 0,
};

_Static_assert(SHADOW_LEAF_BITS + SHADOW_NODE_LEVELS * SHADOW_NODE_BITS == SHADOW_PLANE_SHIFT + 3,
               "the tree reaches five planes");

/* A slot holds 0, an entry, or half of a size. An entry is a row's id above the block's offset. A
 * range's row does not say the size, so that is in the next two slots, low half first. */
enum {
    SHADOW_IS_RANGE = 1 << (RING_ROW_ID_BITS + SHADOW_OFFSET_BITS),
    SHADOW_IS_WATCHED = SHADOW_IS_RANGE << 1, /* something is remembered of the block's contents */
    SHADOW_SIZE_HALF_BITS = 31,
    SHADOW_OFFSET_MASK = (1 << SHADOW_OFFSET_BITS) - 1,
};
#define SHADOW_IS_SIZE (UINT32_C(1) << SHADOW_SIZE_HALF_BITS)

_Static_assert(RING_SMALLEST_RANGE >= 3 << SHADOW_GRANULE_BITS, "such a block owns those slots");

static inline uint32_t shadow_offset_of(uint64_t address)
{
    return address >> (SHADOW_GRANULE_BITS - SHADOW_OFFSET_BITS) & SHADOW_OFFSET_MASK;
}

/* A tag in an address's top bits is no part of it. */
static inline uint64_t shadow_slot_number(uint64_t plane, uint64_t address)
{
    return plane << SHADOW_PLANE_SHIFT | address << 16 >> (16 + SHADOW_GRANULE_BITS);
}

static inline bool shadow_is_entry(uint32_t slot)
{
    return (int32_t)slot > 0;
}

static inline ring_row_id shadow_entry_row(uint32_t entry)
{
    return (entry & (SHADOW_IS_RANGE - 1)) >> SHADOW_OFFSET_BITS;
}

static inline uint64_t shadow_size_from(uint32_t low_slot, uint32_t high_slot)
{
    return (uint64_t)(high_slot & ~SHADOW_IS_SIZE) << SHADOW_SIZE_HALF_BITS |
           (low_slot & ~SHADOW_IS_SIZE);
}
