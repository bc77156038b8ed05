#include "reader/analyses/site_table.h"

#include "reader/base/containers.h"

enum { NUMBERS_AT_ONCE_MASK = 63 };

void site_table_init(struct site_table *table, size_t record_size)
{
    *table = (struct site_table){
        .numbers = g_array_new(false, true, sizeof(uint32_t)),
        .stacks = g_array_new(false, false, sizeof(uint32_t)),
        .records = g_array_new(false, true, record_size),
        .record_size = record_size,
    };
}

void site_table_init_owned(struct owner *owner, struct site_table *table, size_t record_size)
{
    site_table_init(table, record_size);
    own(owner, table, (GDestroyNotify)site_table_clear);
}

void site_table_clear(struct site_table *table)
{
    g_array_unref(table->numbers);
    g_array_unref(table->stacks);
    g_array_unref(table->records);
}

void *site_table_add(struct site_table *table, uint32_t stack)
{
    unsigned count = g_array_append_val(table->stacks, stack)->len;
    g_array_set_size(table->records, count);
    /* Stacks mostly come in the order of their ids, so one step serves many. */
    array_with_index(table->numbers, stack | NUMBERS_AT_ONCE_MASK);
    g_array_index(table->numbers, uint32_t, stack) = count;
    return site_table_at(table, count - 1);
}

void site_table_empty(struct site_table *table)
{
    for (unsigned i = 0; i < site_table_count(table); i++)
        g_array_index(table->numbers, uint32_t, site_table_stack_at(table, i)) = 0;
    g_array_set_size(table->stacks, 0);
    g_array_set_size(table->records, 0);
}
