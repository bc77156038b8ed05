/* A record for each stack that an analysis has met. Few of the call tree's nodes allocate, so the
 * records are dense, and a stack's id leads to its record through an index. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "reader/base/owner.h"

struct site_table {
    GArray *numbers; /* uint32_t, by stack: 1 more than its record's index, or 0 */
    GArray *stacks;  /* uint32_t, by record */
    GArray *records;
    size_t record_size;
};

void site_table_init(struct site_table *table, size_t record_size);
void site_table_clear(struct site_table *table);

/* For a table that lies within something that the owner has. */
void site_table_init_owned(struct owner *owner, struct site_table *table, size_t record_size);

/* Drops the records, in a time that does not depend on how high their stacks' ids are. */
void site_table_empty(struct site_table *table);

/* Adds a record of zeros, to which the stack leads from now on. This may move the others. */
void *site_table_add(struct site_table *table, uint32_t stack);

static inline unsigned site_table_count(const struct site_table *table)
{
    return table->records->len;
}

static inline void *site_table_at(const struct site_table *table, unsigned index)
{
    return table->records->data + index * table->record_size;
}

static inline uint32_t site_table_stack_at(const struct site_table *table, unsigned index)
{
    return g_array_index(table->stacks, uint32_t, index);
}

/* Lets a stack that has several records lead to this one. */
static inline void *site_table_select(struct site_table *table, unsigned index)
{
    g_array_index(table->numbers, uint32_t, site_table_stack_at(table, index)) = index + 1;
    return site_table_at(table, index);
}

/* NULL if the stack has no record. */
static inline void *site_table_find(const struct site_table *table, uint32_t stack)
{
    uint32_t number =
        stack < table->numbers->len ? g_array_index(table->numbers, uint32_t, stack) : 0;
    return number ? site_table_at(table, number - 1) : NULL;
}

static inline void *site_table_get(struct site_table *table, uint32_t stack)
{
    void *record = site_table_find(table, stack);
    return G_LIKELY(record) ? record : site_table_add(table, stack);
}
