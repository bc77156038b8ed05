#include "preload/ledger/shadow.h"

#include "preload/stacks/readable.h"
#include "preload/state/dense_memory.h"
#include "preload/system/memory.h"

enum {
    NODE_SIZE = sizeof(shadow_link) << SHADOW_NODE_BITS,
    LEAF_SIZE = sizeof(uint32_t) << SHADOW_LEAF_BITS,
};

shadow_link *shadow_root;
uint64_t shadow_smallest_alone;

bool shadow_start_process(bool blocks_are_apart)
{
    shadow_smallest_alone = blocks_are_apart ? 0 : 1 << SHADOW_GRANULE_BITS;
    shadow_root = private_memory(NODE_SIZE);
    return shadow_root != NULL;
}

static uint32_t *ensure_slot(uint64_t number)
{
    void *node = shadow_root;
    for (unsigned level = SHADOW_NODE_LEVELS; node && level-- > 0;) {
        shadow_link *link = &((shadow_link *)node)[shadow_link_number(number, level)];
        void *none = NULL;
        /* Most of a node is never touched. */
        if (!*link && !dense_memory_has_failed())
            atomic_compare_exchange_strong(
                link, &none, level ? private_memory(NODE_SIZE) : dense_memory(LEAF_SIZE));
        node = *link;
    }
    return node ? (uint32_t *)node + number % (1 << SHADOW_LEAF_BITS) : NULL;
}

static bool is_entry_for(uint32_t slot, uintptr_t address)
{
    return shadow_is_entry(slot) && (slot & SHADOW_OFFSET_MASK) == shadow_offset_of(address);
}

bool shadow_watch(uintptr_t address, ring_row_id first_row)
{
    _Atomic uint32_t *slot =
        (_Atomic uint32_t *)shadow_slot(shadow_slot_number(SHADOW_MAIN_PLANE, address));
    uint32_t seen = slot ? *slot : 0;
    return is_entry_for(seen, address) && shadow_entry_row(seen) >= first_row &&
           atomic_compare_exchange_strong(slot, &seen, seen | SHADOW_IS_WATCHED);
}

static struct entry take_from(uint64_t number, uintptr_t address)
{
    uint32_t *slot = shadow_slot(number);
    if (!slot || !is_entry_for(*slot, address))
        return (struct entry){0};
    if (*slot & SHADOW_IS_WATCHED)
        readable_epoch++;
    struct entry entry = {shadow_entry_row(*slot), *slot & SHADOW_IS_RANGE, 0};
    *slot = 0;
    if (!entry.is_range)
        return entry;
    uint32_t *low = shadow_slot(number + 1);
    uint32_t *high = shadow_slot(number + 2);
    /* If the block was freed unseen, others may have come to lie where its size was. */
    if (!(*low & *high & SHADOW_IS_SIZE))
        return (struct entry){0};
    entry.size = shadow_size_from(*low, *high);
    *low = *high = 0;
    return entry;
}

struct entry shadow_take_slowly(uintptr_t address)
{
    struct entry entry = take_from(shadow_slot_number(SHADOW_MAIN_PLANE, address), address);
    return entry.row ? entry : take_from(shadow_number_by_offset(address), address);
}

static bool put_size(uint64_t number, uint64_t size)
{
    uint32_t *low = ensure_slot(number + 1);
    uint32_t *high = ensure_slot(number + 2);
    if (!low || !high)
        return false;
    *low = (uint32_t)size | SHADOW_IS_SIZE;
    *high = (uint32_t)(size >> SHADOW_SIZE_HALF_BITS) | SHADOW_IS_SIZE;
    return true;
}

bool shadow_put_slowly(uintptr_t address, uint64_t size, struct entry entry,
                       struct entry *displaced)
{
    *displaced = shadow_take_slowly(address);
    uint64_t number = shadow_slot_number(SHADOW_MAIN_PLANE, address);
    uint32_t *slot = size >= shadow_smallest_alone ? ensure_slot(number) : NULL;
    /* A neighbour from a second allocator may have the slot, or a block that was freed unseen. */
    if (!slot || shadow_is_entry(*slot)) {
        number = shadow_number_by_offset(address);
        slot = ensure_slot(number);
    }
    if (!slot || (entry.is_range && !put_size(number, size)))
        return false;
    *slot = entry.row << SHADOW_OFFSET_BITS | shadow_offset_of(address) |
            (entry.is_range ? SHADOW_IS_RANGE : 0);
    return true;
}
