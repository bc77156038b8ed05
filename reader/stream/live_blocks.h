/* The live blocks of one process, by address, which is never 0.
 *
 * Every allocation and free comes here. Blocks lie in one dense array, and a hash index a fraction
 * of its size points into it. A bucket's slots are searched all at once, by one byte of the hash,
 * so a look-up seldom takes a branch that the processor did not expect. */
#pragma once

#include <glib.h>

#include "reader/stream/step.h"

/* Also needed for a function that only prefetches: GCC takes it for one that does nothing, and
 * drops the calls that it has not inlined yet. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { BUCKET_SLOTS = 6 };

/* How many allocations ahead an unused entry is fetched into the cache. */
enum { UNUSED_LEAD = 8 };

#define SLOT_ONES UINT64_C(0x010101010101)
#define ONE_OVERFLOW (UINT64_C(1) << 8 * BUCKET_SLOTS)

struct block_bucket {
    /* A byte for each slot, 0 if it is empty. Above those, the number of blocks that found this
     * bucket full and went on to the next. */
    uint64_t tags;
    uint32_t entries[BUCKET_SLOTS];
};

struct live_blocks {
    struct block_bucket *buckets;
    size_t bucket_mask;
    struct block *entries; /* an unused one has address 0 */
    uint32_t *unused; /* their indices. In a list through the entries, each would miss the cache */
    uint32_t entry_count, entry_capacity, unused_count;
};

void live_blocks_init(struct live_blocks *table);

/* Frees the table. After this, it may only be cleared again. */
void live_blocks_clear(struct live_blocks *table);

/* For live_blocks_claim(). It moves the entries. */
void live_blocks_grow(struct live_blocks *table);

struct block_key {
    size_t bucket;
    uint64_t tag;
};

ALWAYS_INLINE struct block_key live_blocks_key(const struct live_blocks *table, uint64_t address)
{
    /* Folding the first product keeps evenly spaced addresses from bunching. */
    uint64_t hash = address * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return (struct block_key){(hash >> 32) & table->bucket_mask, (hash >> 24 & 0xff) | 1};
}

/* The top bit of each slot that holds `tag`. */
ALWAYS_INLINE uint64_t slots_with(const struct block_bucket *bucket, uint64_t tag)
{
    uint64_t difference = bucket->tags ^ tag * SLOT_ONES;
    uint64_t low_bits = 0x7f * SLOT_ONES;
    return ~(((difference & low_bits) + low_bits) | difference) & 0x80 * SLOT_ONES;
}

ALWAYS_INLINE unsigned first_slot(uint64_t slots)
{
    return (unsigned)__builtin_ctzll(slots) / 8;
}

/* A look-up reads the bucket and then the block, so they are fetched in two stages. */
ALWAYS_INLINE void live_blocks_prefetch_bucket(const struct live_blocks *table, uint64_t address)
{
    size_t offset = live_blocks_key(table, address).bucket * sizeof(struct block_bucket);
    __builtin_prefetch((const void *)((uintptr_t)table->buckets + offset), 1);
}

ALWAYS_INLINE void live_blocks_prefetch_block(const struct live_blocks *table, uint64_t address)
{
    struct block_key key = live_blocks_key(table, address);
    const struct block_bucket *bucket = &table->buckets[key.bucket];
    uint64_t or_last_slot = ONE_OVERFLOW >> 1;
    unsigned slot = first_slot(slots_with(bucket, key.tag) | or_last_slot);
    __builtin_prefetch(&table->entries[bucket->entries[slot]], 1);
}

struct block_position {
    size_t bucket;
    unsigned slot;
};

ALWAYS_INLINE struct block *live_blocks_find(const struct live_blocks *table, uint64_t address,
                                             struct block_key key, struct block_position *position)
{
    size_t at = key.bucket;
    do {
        const struct block_bucket *bucket = &table->buckets[at];
        for (uint64_t slots = slots_with(bucket, key.tag); slots; slots &= slots - 1) {
            *position = (struct block_position){at, first_slot(slots)};
            struct block *block = &table->entries[bucket->entries[position->slot]];
            if (G_LIKELY(block->address == address))
                return block;
        }
        if (G_LIKELY(bucket->tags < ONE_OVERFLOW))
            break;
        at = (at + 1) & table->bucket_mask;
    } while (at != key.bucket);
    return NULL;
}

ALWAYS_INLINE void live_blocks_index(struct live_blocks *table, struct block_key key,
                                     uint32_t entry)
{
    while (G_UNLIKELY(!slots_with(&table->buckets[key.bucket], 0))) {
        table->buckets[key.bucket].tags += ONE_OVERFLOW;
        key.bucket = (key.bucket + 1) & table->bucket_mask;
    }
    struct block_bucket *bucket = &table->buckets[key.bucket];
    unsigned slot = first_slot(slots_with(bucket, 0));
    bucket->tags |= key.tag << 8 * slot;
    bucket->entries[slot] = entry;
}

/* The entry that the caller must fill with the block at `address`. Its address is 0, unless a
 * block is live there already. */
ALWAYS_INLINE struct block *live_blocks_claim(struct live_blocks *table, uint64_t address)
{
    if (G_UNLIKELY(table->entry_count == table->entry_capacity && !table->unused_count))
        live_blocks_grow(table);
    struct block_key key = live_blocks_key(table, address);
    struct block_position position;
    struct block *block = live_blocks_find(table, address, key, &position);
    if (G_UNLIKELY(block))
        return block;

    uint32_t entry =
        table->unused_count ? table->unused[--table->unused_count] : table->entry_count++;
    if (table->unused_count >= UNUSED_LEAD)
        __builtin_prefetch(&table->entries[table->unused[table->unused_count - UNUSED_LEAD]], 1);
    live_blocks_index(table, key, entry);
    block = &table->entries[entry];
    block->address = 0;
    return block;
}

/* Moves the block at `address` to `*taken`. False if there is none. */
ALWAYS_INLINE bool live_blocks_take(struct live_blocks *table, uint64_t address,
                                    struct block *taken)
{
    struct block_key key = live_blocks_key(table, address);
    struct block_position position;
    struct block *block = live_blocks_find(table, address, key, &position);
    if (G_UNLIKELY(!block))
        return false;
    *taken = *block;
    block->address = 0;
    table->unused[table->unused_count++] = (uint32_t)(block - table->entries);

    table->buckets[position.bucket].tags &= ~(UINT64_C(0xff) << 8 * position.slot);
    for (size_t at = key.bucket; G_UNLIKELY(at != position.bucket);
         at = (at + 1) & table->bucket_mask)
        table->buckets[at].tags -= ONE_OVERFLOW;
    return true;
}
