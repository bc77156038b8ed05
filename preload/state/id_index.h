/* A growing hash index from 64-bit hashes to the ids of entries in the ring's tables. Lock-free.
 *
 * It may forget an id that was added while it grew, and threads that race may add two for one hash.
 * So it suits only entries of which a second copy does no harm. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ID_INDEX_ID_BITS = 25 };

struct id_index_table {
    /* The hash's upper bits above the id, or 0. A search starts at the place that they give. */
    _Atomic uint64_t *slots;
    uint32_t mask, shift;
    _Alignas(64) _Atomic uint32_t used;
    atomic_bool is_growing;
};

/* A zeroed one is empty. */
struct id_index {
    _Atomic(struct id_index_table *) table;
};

/* Whether the entry is the one that is sought, which the hash's upper bits only make likely. */
typedef bool id_test(uint32_t id, uint64_t sought);

/* 0 if there is none. */
__attribute__((always_inline)) static inline uint32_t
id_index_find(const struct id_index *index, uint64_t hash, id_test *is_sought, uint64_t sought)
{
    /* Acquire, twice: see the slots that were copied to a new table, and an id's entry. */
    const struct id_index_table *table = atomic_load_explicit(&index->table, memory_order_acquire);
    if (__builtin_expect(!table, 0))
        return 0;
    for (size_t place = hash >> table->shift;; place = (place + 1) & table->mask) {
        uint64_t slot = atomic_load_explicit(&table->slots[place], memory_order_acquire);
        uint32_t id = slot & ((1 << ID_INDEX_ID_BITS) - 1);
        if (__builtin_expect((slot ^ hash) >> ID_INDEX_ID_BITS == 0, 1) && id &&
            is_sought(id, sought))
            return id;
        if (!slot)
            return 0;
    }
}

/* Starts to load what such a search needs first. */
static inline void id_index_expect(const struct id_index *index, uint64_t hash)
{
    const struct id_index_table *table = atomic_load_explicit(&index->table, memory_order_acquire);
    if (__builtin_expect(table != NULL, 1))
        __builtin_prefetch(&table->slots[hash >> table->shift]);
}

/* Call before making the entry. False without memory: each later search would miss it. */
bool id_index_make_room(struct id_index *index);

/* The entry must be complete. */
void id_index_add(struct id_index *index, uint64_t hash, uint32_t id);
