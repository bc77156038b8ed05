/* Once there are several threads, a lane gets a row of its own for each key that it uses often, so
 * that threads write no common cache line. Rare keys stay with the shared row, which keeps the
 * ledger from growing with threads times stacks. */
#pragma once

#include "preload/ledger/book.h"

struct own_row {
    ring_row_id shared; /* 0 in an empty slot */
    ring_row_id own;
};

void own_rows_start_process(void);

/* For a key that the lane has no row for. Now and then it adds one, and returns that; else NULL. */
struct ring_row *own_rows_consider(struct account *account, struct entry entry);

static inline uint32_t own_rows_first_place(const struct own_rows *rows, ring_row_id shared)
{
    return (uint32_t)(shared * UINT64_C(0x9e3779b97f4a7c15) >> 40) & rows->mask;
}

/* NULL if the call is to use the shared row. */
static inline struct ring_row *own_row_for(struct account *account, struct entry entry)
{
    const struct own_rows *rows = &account->own_rows;
    for (uint32_t place = own_rows_first_place(rows, entry.row);
         __builtin_expect(rows->slots != NULL, 1) && rows->slots[place].shared;
         place = (place + 1) & rows->mask)
        if (__builtin_expect(rows->slots[place].shared == entry.row, 1))
            return row_at(rows->slots[place].own);
    return own_rows_consider(account, entry);
}
