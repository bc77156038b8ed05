#include "preload/ledger/own_rows.h"

#include "preload/state/dense_memory.h"
#include "preload/system/memory.h"

enum {
    /* One use of a shared row in so many leads to an own row, so frequent keys get theirs first. */
    USES_PER_ROW = 32,
    /* For all lanes together: 7 MiB with their indexes. */
    MOST_ROWS = 1 << 17,
};

_Atomic(uint16_t *) row_owners;
static _Atomic uint32_t owner_count;

void own_rows_start_process(void)
{
    row_owners = NULL;
    owner_count = 0;
}

static bool become_owner(struct own_rows *rows)
{
    uint16_t *none = NULL;
    if (dense_memory_has_failed() || owner_count >= UINT16_MAX / 2)
        return false;
    if (!row_owners)
        atomic_compare_exchange_strong(
            &row_owners, &none,
            private_memory(RING_MAX_TABLE_SIZE / SMALLEST_CHUNK * sizeof(uint16_t)));
    rows->twins = row_owners ? dense_memory(sizeof *rows->twins << TWIN_BITS) : NULL;
    rows->owner = rows->twins ? (uint16_t)++owner_count : 0;
    return rows->owner;
}

static ring_row_id consider_own_row(struct account *account, uint64_t key, uint64_t size)
{
    struct own_rows *rows = &account->own_rows;
    struct book *book = account->book;
    rows->random = rows->random * 1664525 + 1013904223;
    if ((rows->random >> 16) % USES_PER_ROW || book->own_row_count >= MOST_ROWS ||
        (!rows->owner && !become_owner(rows)) || !id_index_make_room(&rows->by_key))
        return 0;
    ring_row_id own = book_add_row(book, &rows->spare, rows->count, key, size);
    if (!own)
        return 0;
    /* Whoever frees a block of this row has got the block from this thread, and so sees this. */
    row_owners[own / (SMALLEST_CHUNK / RING_ROW_UNIT)] = rows->owner;
    rows->count++;
    book->own_row_count++;
    id_index_add(&rows->by_key, row_key_hash(key), own);
    return own;
}

struct counting_place own_rows_find_slowly(struct account *account, struct entry entry)
{
    struct own_rows *rows = &account->own_rows;
    uint64_t key = row_at(entry.row)->key;
    ring_row_id own = find_row(&rows->by_key, key);
    if (own || (own = consider_own_row(account, key, entry.size))) {
        *twin_of(rows, entry.row) = (struct twin){entry.row, own};
        return (struct counting_place){own, true};
    }
    return (struct counting_place){
        owner_of_row(entry.row) ? book_shared_row(account->book, key, entry.size) : entry.row,
        false};
}
