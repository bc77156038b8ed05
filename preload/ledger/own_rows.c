#include "preload/ledger/own_rows.h"

#include "preload/state/dense_memory.h"

enum {
    /* One use of a shared row in so many leads to an own row, so frequent keys get theirs first. */
    USES_PER_ROW = 64,
    FIRST_CAPACITY = 32,
    /* For all lanes together: 7 MiB with their slots. */
    MOST_ROWS = 1 << 17,
};

static _Atomic uint32_t row_count;

void own_rows_start_process(void)
{
    row_count = 0;
}

static void insert(struct own_rows *rows, struct own_row row)
{
    uint32_t place = own_rows_first_place(rows, row.shared);
    while (rows->slots[place].shared)
        place = (place + 1) & rows->mask;
    rows->slots[place] = row;
}

static bool make_room(struct own_rows *rows)
{
    uint32_t capacity = rows->slots ? rows->mask + 1 : 0;
    if (rows->used < capacity / 2)
        return true;
    uint32_t larger = capacity ? 2 * capacity : FIRST_CAPACITY;
    struct own_row *old = rows->slots;
    struct own_row *slots = dense_memory(larger * sizeof *slots);
    if (!slots)
        return false;
    rows->slots = slots;
    rows->mask = larger - 1;
    for (uint32_t i = 0; i < capacity; i++)
        if (old[i].shared)
            insert(rows, old[i]);
    dense_memory_give_back(old, capacity * sizeof *old);
    return true;
}

struct ring_row *own_rows_consider(struct account *account, struct entry entry)
{
    struct own_rows *rows = &account->own_rows;
    rows->random = rows->random * 1664525 + 1013904223;
    if ((rows->random >> 16) % USES_PER_ROW || row_count >= MOST_ROWS || !make_room(rows))
        return NULL;
    ring_row_id own = book_add_row(account->book, &rows->spare, row_at(entry.row)->key, entry.size);
    if (!own)
        return NULL;
    row_count++;
    rows->used++;
    insert(rows, (struct own_row){entry.row, own});
    return row_at(own);
}
