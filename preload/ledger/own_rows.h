/* Once there are several threads, a lane gets a row of its own for each key that it uses often, so
 * that threads write no common cache line. Rare keys stay with the shared row, which keeps the
 * ledger from growing with threads times stacks. */
#pragma once

#include "preload/ledger/book.h"

/* Whose the rows are, for each SMALLEST_CHUNK of the tables; 0 for shared ones. */
extern __attribute__((visibility("hidden"))) _Atomic(uint16_t *) row_owners;

void own_rows_start_process(void);

/* Where a call is to be counted. */
struct counting_place {
    ring_row_id row; /* 0 if there was no memory for it */
    bool is_own;
};

/* The lane's own row with the key of the entry's, which it now and then adds; or the shared one. */
struct counting_place own_rows_find_slowly(struct account *account, struct entry entry);

static inline uint16_t owner_of_row(ring_row_id row)
{
    const uint16_t *owners = atomic_load_explicit(&row_owners, memory_order_relaxed);
    return owners ? owners[row / (SMALLEST_CHUNK / RING_ROW_UNIT)] : 0;
}

static inline struct twin *twin_of(const struct own_rows *rows, ring_row_id other)
{
    return &rows->twins[other * 0x9e3779b1U >> (32 - TWIN_BITS)];
}

/* For a block's free. It does not look at another lane's row, which that may be writing. */
static inline struct counting_place own_rows_find(struct account *account, struct entry entry)
{
    const struct own_rows *rows = &account->own_rows;
    if (__builtin_expect(rows->owner != 0, 1)) {
        if (owner_of_row(entry.row) == rows->owner)
            return (struct counting_place){entry.row, true};
        const struct twin *twin = twin_of(rows, entry.row);
        if (twin->other == entry.row)
            return (struct counting_place){twin->own, true};
    }
    return own_rows_find_slowly(account, entry);
}
