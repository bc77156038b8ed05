#include "preload/ledger/book.h"

#include "preload/stacks/stored_stacks.h"
#include "preload/state/dense_memory.h"
#include "ringbuf/write/tables.h"

enum {
    CACHE_LINE = 64,
    LARGEST_CHUNK = 16 << 10,
    /* Past so many rows, further sizes share a row for each range. So the ledger grows with the
     * stacks, and not with the sizes that a long run comes to ask for. */
    ROWS_FOR_SIZES = 1 << 16,
    ROWS_FOR_EACH_STACK = 2,
};

_Static_assert((int)RING_ROW_ID_BITS <= (int)ID_INDEX_ID_BITS, "the index takes a row's id");

_Atomic uintptr_t row_origins[RING_ROW_ID_BITS];

struct book *book_create(ring_ref *place)
{
    *place =
        dense_memory_has_failed() ? 0 : spare_table_entry(sizeof(struct ring_ledger), CACHE_LINE);
    struct book *book = *place ? dense_memory(sizeof *book) : NULL;
    if (!book)
        return NULL;
    book->ledger = ring_table_at(&process->ring, *place);
    book->ledger->first_row = book->first_row = *place * (RING_TABLE_UNIT / RING_ROW_UNIT);
    book->ledger->opened_ns = ring_clock_ns(CLOCK_MONOTONIC);
    book->ledger->active_ns = book->ledger->opened_ns;
    return book;
}

/* A segment of the tables begins at a power of two, so ids with one highest bit lie in one. */
static void note_origin(uint64_t offset)
{
    row_origins[63 ^ __builtin_clzll(offset / RING_ROW_UNIT)] =
        (uintptr_t)ring_area_at(&process->ring.tables, offset) - offset;
}

/* Returns its rows as spare ones. */
static uint64_t add_chunk(struct book *book, size_t size, bool has_ranges)
{
    size = (size < LARGEST_CHUNK ? size : LARGEST_CHUNK) / SMALLEST_CHUNK * SMALLEST_CHUNK;
    ring_ref place = spare_table_entry(size, SMALLEST_CHUNK);
    if (!place)
        return 0;
    struct ring_row_chunk *chunk = ring_table_at(&process->ring, place);
    uint64_t capacity = (size - sizeof *chunk) / ring_row_size(has_ranges);
    *chunk = (struct ring_row_chunk){.capacity = (uint16_t)capacity, .has_ranges = has_ranges};
    for (size_t piece = 0; piece < size; piece += SMALLEST_CHUNK)
        note_origin((uint64_t)place * RING_TABLE_UNIT + piece);
    ring_table_push(&book->ledger->chunks, place, &chunk->next);
    return capacity << 32 | ((uint64_t)place * RING_TABLE_UNIT + sizeof *chunk) / RING_ROW_UNIT;
}

static ring_row_id take_row(struct book *book, struct spare_rows *spare, uint32_t given,
                            bool is_range)
{
    size_t chunk_size = SMALLEST_CHUNK + given * sizeof(struct ring_row) / 2;
    for (uint64_t seen = spare->of_kind[is_range];;) {
        bool is_used_up = seen >> 32 == 0;
        uint64_t rows = is_used_up ? add_chunk(book, chunk_size, is_range) : seen;
        if (!rows)
            return 0;
        uint64_t rest = rows - (UINT64_C(1) << 32) + ring_row_size(is_range) / RING_ROW_UNIT;
        /* A new chunk is this call's own, even if another's has been put in place meanwhile. */
        if (atomic_compare_exchange_strong(&spare->of_kind[is_range], &seen, rest) || is_used_up)
            return (ring_row_id)rows;
    }
}

ring_row_id book_add_row(struct book *book, struct spare_rows *spare, uint32_t given, uint64_t key,
                         uint64_t size)
{
    bool is_range = ring_row_key_unpack(key).is_range;
    ring_row_id id = take_row(book, spare, given, is_range);
    if (!id)
        return 0;
    struct ring_row *row = row_at(id);
    row->check = ring_row_check(key);
    if (is_range)
        ((struct ring_range_row *)row)->only_size = size;
    /* A reader that sees the key must see the rest. */
    atomic_store_explicit(&row->key, key, memory_order_release);
    return id;
}

/* Round sizes are the ones that users filter by, and there are few of them. */
static bool deserves_own_row(const struct book *book, uint64_t size)
{
    if (size < RING_SMALLEST_RANGE)
        return true;
    return size <= RING_LARGEST_ROW_SIZE &&
           (size == ring_size_range_start(ring_size_range(size)) ||
            book->row_count < ROWS_FOR_SIZES + ROWS_FOR_EACH_STACK * stored_stack_count());
}

ring_row_id book_shared_row(struct book *book, uint64_t key, uint64_t size)
{
    ring_row_id row = find_row(&book->rows, key);
    if (!row && id_index_make_room(&book->rows) &&
        (row = book_add_row(book, &book->spare, book->row_count, key, size))) {
        book->row_count++;
        id_index_add(&book->rows, row_key_hash(key), row);
    }
    return row;
}

struct entry book_entry(struct book *book, struct ring_row_key key, uint64_t size)
{
    ring_row_id row = find_row_of_size(&book->rows, key, size);
    if (row)
        return (struct entry){.row = row};
    key.size = (uint32_t)size;
    if (!deserves_own_row(book, size)) {
        key.is_range = true;
        key.size = ring_size_range(size);
    }
    return (struct entry){book_shared_row(book, ring_row_key_pack(key), size), key.is_range, size};
}

/* Against signal handlers alone, one instruction needs no lock. */
static inline bool exchange_if(_Atomic uint64_t *word, uint64_t *expected, uint64_t wanted,
                               enum sharing sharing)
{
#if defined(__x86_64__)
    if (sharing == WITH_SIGNAL_HANDLERS) {
        bool done;
        __asm__ volatile("cmpxchgq %3, %1"
                         : "=@ccz"(done), "+m"(*(uint64_t *)word), "+a"(*expected)
                         : "r"(wanted)
                         : "memory");
        return done;
    }
#else
    (void)sharing;
#endif
    return atomic_compare_exchange_strong(word, expected, wanted);
}

void row_save(struct ring_row *row, const struct ring_ledger *ledger, enum sharing sharing)
{
    bool is_range = ring_row_key_unpack(row->key).is_range;
    for (enum ring_moment moment = 0; moment < RING_MOMENT_COUNT; moment++) {
        /* Of the calls that race here, the one whose exchange succeeds read the row before any of
         * the others went on to change it. */
        uint64_t saved = row->saved[moment];
        for (uint64_t mark; saved >> 32 != (mark = ledger_mark(ledger, moment));) {
            struct ring_row_live live = ring_row_live_now(row, is_range);
            if (is_range && row->saved[moment] == saved)
                ((struct ring_range_row *)row)->saved_bytes[moment] = live.bytes;
            if (exchange_if(&row->saved[moment], &saved, mark << 32 | live.blocks, sharing))
                break;
        }
    }
}

void ledger_raise_peak(struct ring_ledger *ledger, uint64_t level, uint64_t now_ns,
                       enum sharing sharing)
{
    uint64_t peak = atomic_load_explicit(&ledger->peak_bytes, memory_order_relaxed);
    do
        if (level <= peak)
            return;
    while (!exchange_if(&ledger->peak_bytes, &peak, level, sharing));
    /* The thread may have slept since it last read the clock. */
    uint64_t coarse_ns = ring_clock_ns(CLOCK_MONOTONIC_COARSE);
    atomic_store_explicit(&ledger->peak_ns, coarse_ns > now_ns ? coarse_ns : now_ns,
                          memory_order_relaxed);
}
