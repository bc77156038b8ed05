/* The live blocks of one process, by address, which is never 0.
 *
 * Open addressing with linear probing, since every allocation and free comes here. */
#pragma once

#include <glib.h>

#include "reader/stream/step.h"

struct live_blocks {
    struct block *slots; /* an empty one has address 0 */
    size_t capacity;
    size_t room; /* blocks that can be added before it must grow */
};

void live_blocks_init(struct live_blocks *table);

/* Frees the table. After this, it may only be prefetched or cleared again. */
void live_blocks_clear(struct live_blocks *table);

void live_blocks_grow(struct live_blocks *table);

/* Scaling the hash, where others mask it, allows any capacity, and keeps blocks in the same order
 * at every capacity. Folding the first product keeps evenly spaced addresses from bunching. */
static inline size_t live_blocks_home(const struct live_blocks *table, uint64_t address)
{
    uint64_t hash = address * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return (size_t)((hash >> 32) * table->capacity >> 32);
}

static inline void live_blocks_prefetch(const struct live_blocks *table, uint64_t address)
{
    uintptr_t home =
        (uintptr_t)table->slots + live_blocks_home(table, address) * sizeof(struct block);
    __builtin_prefetch((const void *)home, 1);
    __builtin_prefetch((const void *)(home + 2 * sizeof(struct block)), 1);
}

static inline size_t live_blocks_after(const struct live_blocks *table, size_t index)
{
    return index + 1 == table->capacity ? 0 : index + 1;
}

/* The slot that holds `address`, or the empty one where it belongs. */
static inline struct block *live_blocks_slot(const struct live_blocks *table, uint64_t address)
{
    size_t index = live_blocks_home(table, address);
    while (table->slots[index].address && table->slots[index].address != address)
        index = live_blocks_after(table, index);
    return &table->slots[index];
}

/* The slot that the caller must fill with the block at `address`. It is empty, unless a block is
 * live there already. */
static inline struct block *live_blocks_claim(struct live_blocks *table, uint64_t address)
{
    if (G_UNLIKELY(!table->room))
        live_blocks_grow(table);
    struct block *slot = live_blocks_slot(table, address);
    table->room -= !slot->address;
    return slot;
}

/* Moves the block at `address` to `*block`. False if there is none. */
static inline bool live_blocks_take(struct live_blocks *table, uint64_t address,
                                    struct block *block)
{
    struct block *slots = table->slots;
    size_t hole = (size_t)(live_blocks_slot(table, address) - slots);
    if (!slots[hole].address)
        return false;
    *block = slots[hole];

    /* Pull back each later block that the hole would cut off from its home. */
    for (size_t next = live_blocks_after(table, hole); slots[next].address;
         next = live_blocks_after(table, next)) {
        if (next - live_blocks_home(table, slots[next].address) >= next - hole) {
            slots[hole] = slots[next];
            hole = next;
        }
    }
    slots[hole].address = 0;
    table->room++;
    return true;
}
