#include "preload/state/id_index.h"

#include "preload/state/dense_memory.h"

enum { FIRST_BITS = 7 };

static struct id_index_table *new_table(uint32_t bits)
{
    struct id_index_table *table = dense_memory(sizeof *table + (sizeof *table->slots << bits));
    if (table) {
        table->slots = (_Atomic uint64_t *)(table + 1);
        table->mask = (1U << bits) - 1;
        table->shift = 64 - bits;
    }
    return table;
}

/* Searches end at an empty slot, so an eighth of them always are. */
static bool is_full(const struct id_index_table *table, uint32_t used)
{
    return used > table->mask - table->mask / 8;
}

static void insert(struct id_index_table *table, uint64_t slot)
{
    if (is_full(table, ++table->used))
        return;
    uint64_t empty = 0;
    for (size_t place = slot >> table->shift;
         !atomic_compare_exchange_strong(&table->slots[place], &empty, slot); empty = 0)
        place = (place + 1) & table->mask;
}

/* No other thread can see `larger` yet. */
static void copy_slots(struct id_index_table *larger, const struct id_index_table *table)
{
    uint32_t used = 0;
    for (size_t i = 0; i <= table->mask; i++) {
        uint64_t slot = atomic_load_explicit(&table->slots[i], memory_order_acquire);
        if (!slot)
            continue;
        size_t place = slot >> larger->shift;
        while (atomic_load_explicit(&larger->slots[place], memory_order_relaxed))
            place = (place + 1) & larger->mask;
        atomic_store_explicit(&larger->slots[place], slot, memory_order_relaxed);
        used++;
    }
    larger->used = used;
}

bool id_index_make_room(struct id_index *index)
{
    struct id_index_table *table = index->table;
    if (!table) {
        atomic_compare_exchange_strong(&index->table, &table, new_table(FIRST_BITS));
        return index->table != NULL;
    }
    if (table->used <= table->mask - table->mask / 4)
        return true;
    /* Whoever grows it may be the call that this one has interrupted, so nobody waits. */
    if (atomic_exchange(&table->is_growing, true))
        return !is_full(table, table->used) || !dense_memory_has_failed();

    struct id_index_table *larger = new_table(64 - table->shift + 1);
    if (larger) {
        copy_slots(larger, table);
        index->table = larger;
        /* A search that is still in the old table then finds nothing. */
        dense_memory_give_back((void *)table->slots, (table->mask + 1UL) * sizeof *table->slots);
    }
    return true;
}

void id_index_add(struct id_index *index, uint64_t hash, uint32_t id)
{
    insert(index->table, hash >> ID_INDEX_ID_BITS << ID_INDEX_ID_BITS | id);
}
