/* From a block's address to its entry in the ledger; ringbuf/format/shadow.h has the layout. A slot
 * is only ever written by the call that holds its block, so it needs no atomic operation. */
#pragma once

#include "preload/ledger/book.h"
#include "ringbuf/format/shadow.h"

typedef _Atomic(void *) shadow_link;

extern __attribute__((visibility("hidden"))) shadow_link *shadow_root;
/* Blocks of at least this size go to the main plane. */
extern __attribute__((visibility("hidden"))) uint64_t shadow_smallest_alone;

/* `blocks_are_apart`: no two start within the same 32 bytes. False without memory. */
bool shadow_start_process(bool blocks_are_apart);

bool shadow_put_slowly(uintptr_t address, uint64_t size, struct entry entry,
                       struct entry *displaced);
struct entry shadow_take_slowly(uintptr_t address);

/* Makes readable_epoch change when the entry is taken. False if no block with a row from
 * `first_row` on starts there. Any thread that keeps the block alive may call this. */
bool shadow_watch(uintptr_t address, ring_row_id first_row);

static inline size_t shadow_link_number(uint64_t slot_number, unsigned level)
{
    return slot_number >> (SHADOW_LEAF_BITS + level * SHADOW_NODE_BITS) &
           ((1 << SHADOW_NODE_BITS) - 1);
}

/* NULL if its leaf has not been needed yet. */
static inline uint32_t *shadow_slot(uint64_t number)
{
    void *node = shadow_root;
#pragma GCC unroll 3
    for (unsigned level = SHADOW_NODE_LEVELS; level-- > 0;) {
        /* What it points to was zero from the start, so there is nothing to acquire. */
        node = atomic_load_explicit(&((shadow_link *)node)[shadow_link_number(number, level)],
                                    memory_order_relaxed);
        if (__builtin_expect(!node, 0))
            return NULL;
    }
    return (uint32_t *)node + number % (1 << SHADOW_LEAF_BITS);
}

static inline uint64_t shadow_number_by_offset(uintptr_t address)
{
    return shadow_slot_number(SHADOW_MAIN_PLANE + 1 + shadow_offset_of(address), address);
}

/* Only in the commonest case: no range, and nothing in the way. */
static inline bool shadow_try_put(uintptr_t address, uint64_t size, struct entry entry)
{
    uint32_t *slot = shadow_slot(shadow_slot_number(SHADOW_MAIN_PLANE, address));
    if (__builtin_expect((slot && *slot) || entry.is_range, 0))
        return false;
    if (__builtin_expect(size < shadow_smallest_alone, 0))
        slot = shadow_slot(shadow_number_by_offset(address));
    if (__builtin_expect(!slot || *slot, 0))
        return false;
    *slot = entry.row << SHADOW_OFFSET_BITS | shadow_offset_of(address);
    return true;
}

/* Removes the entry for a block. Its row is 0 if there is none. */
static inline struct entry shadow_take(uintptr_t address)
{
    uint32_t *slot = shadow_slot(shadow_slot_number(SHADOW_MAIN_PLANE, address));
    if (__builtin_expect(!slot || !*slot, 0))
        slot = shadow_slot(shadow_number_by_offset(address));
    uint32_t found = slot ? *slot : 0;
    uint32_t must_match = SHADOW_IS_SIZE | SHADOW_IS_RANGE | SHADOW_IS_WATCHED | SHADOW_OFFSET_MASK;
    if (__builtin_expect(!found || (found & must_match) != shadow_offset_of(address), 0))
        return shadow_take_slowly(address);
    *slot = 0;
    return (struct entry){.row = found >> SHADOW_OFFSET_BITS};
}
