/* The writing side of one ledger: its shared rows, its level and its peak. Lock-free. */
#pragma once

#include "preload/state/account.h"
#include "preload/state/id_index.h"
#include "preload/state/process.h"
#include "ringbuf/format/ledger.h"
#include "ringbuf/write/lane.h"

/* A realloc whose free may have been counted, and its allocation not yet. */
struct open_resize {
    _Alignas(64) _Atomic uint64_t since_ns; /* 0 if there is none */
    _Atomic uint32_t mark;                  /* the copy mark as it began */
};

enum { RESIZE_SLOT_BITS = 4 };

struct book {
    struct ring_ledger *ledger;
    struct id_index rows; /* the shared ones, by key */
    ring_row_id first_row;
    uint32_t mode_word; /* under which it was opened */
    _Atomic uint64_t next_point_ns, next_census_ns;
    _Atomic uint64_t spike_threshold; /* 0 before the first point */
    _Atomic int64_t top_of_spike;     /* the highest level above that */
    _Atomic uint64_t spikes_paid_ns;  /* when their share of the time covers those so far */

    _Alignas(64) struct spare_rows spare;
    _Atomic uint32_t row_count, own_row_count;

    _Atomic uint32_t torn_mark; /* the latest copy mark that was set within a realloc */
    struct open_resize resizes[1 << RESIZE_SLOT_BITS]; /* by a hash of the account */
};

/* Chunks of rows are made of such pieces, so that no piece has two owners. */
enum { SMALLEST_CHUNK = 512 };

/* Where the tables would begin, for the rows whose ids have this highest bit. */
extern __attribute__((visibility("hidden"))) _Atomic uintptr_t row_origins[RING_ROW_ID_BITS];

/* Who else may be changing a row or a level. */
enum sharing { WITH_SIGNAL_HANDLERS, WITH_THREADS };

/* Adds an empty ledger to the ring's tables, and puts its place in `*place`. NULL without memory.
 */
struct book *book_create(ring_ref *place);

/* An unused row from `spare`, which has given `given` so far, with this key. 0 without room. `size`
 * is that of a range's first block. */
ring_row_id book_add_row(struct book *book, struct spare_rows *spare, uint32_t given, uint64_t key,
                         uint64_t size);

/* Adds it if need be. 0 without room. */
ring_row_id book_shared_row(struct book *book, uint64_t key, uint64_t size);

/* The shared row for such a block, which is added if need be. `key` lacks the size. */
struct entry book_entry(struct book *book, struct ring_row_key key, uint64_t size);

void ledger_raise_peak(struct ring_ledger *ledger, uint64_t level, uint64_t now_ns,
                       enum sharing sharing);
void row_save(struct ring_row *row, const struct ring_ledger *ledger, enum sharing sharing);

static inline struct ring_row *row_at(ring_row_id id)
{
    uintptr_t origin =
        atomic_load_explicit(&row_origins[31 ^ __builtin_clz(id)], memory_order_relaxed);
    return (struct ring_row *)(origin + (uint64_t)id * RING_ROW_UNIT);
}

static inline bool row_has_key(uint32_t id, uint64_t key)
{
    return atomic_load_explicit(&row_at(id)->key, memory_order_relaxed) == key;
}

static inline uint64_t row_size(const struct ring_row *row, struct entry entry)
{
    uint64_t key = atomic_load_explicit(&row->key, memory_order_relaxed);
    return entry.is_range ? entry.size : ring_row_key_unpack(key).size;
}

/* Only its upper bits are used, and each of those depends on the whole key. */
static inline uint64_t row_key_hash(uint64_t key)
{
    return (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

__attribute__((always_inline)) static inline ring_row_id find_row(const struct id_index *rows,
                                                                  uint64_t key)
{
    return id_index_find(rows, row_key_hash(key), row_has_key, key);
}

/* 0 if there is no row for just that size. `key` lacks it. */
__attribute__((always_inline)) static inline ring_row_id
find_row_of_size(const struct id_index *rows, struct ring_row_key key, uint64_t size)
{
    INVARIANT(key.call != CALL_NONE);
    key.size = (uint32_t)size;
    return __builtin_expect(size <= RING_LARGEST_ROW_SIZE, 1)
               ? find_row(rows, ring_row_key_pack(key))
               : 0;
}

static inline uint32_t ledger_mark(const struct ring_ledger *ledger, enum ring_moment moment)
{
    /* Acquire: a call that comes after one that has seen a mark must see it too. */
    return moment == RING_AT_PEAK
               ? ring_peak_mark(atomic_load_explicit(&ledger->peak_bytes, memory_order_acquire))
               : atomic_load_explicit(&process->ring.header->copy_mark, memory_order_acquire);
}

static inline bool row_has_saved(const struct ring_row *row, const struct ring_ledger *ledger,
                                 enum ring_moment moment)
{
    return atomic_load_explicit(&row->saved[moment], memory_order_relaxed) >> 32 ==
           ledger_mark(ledger, moment);
}

static inline void count_shared(_Atomic uint64_t *counter, uint64_t amount, enum sharing sharing)
{
    if (sharing == WITH_THREADS)
        *counter += amount;
    else
        ring_count(counter, amount);
}

static inline void row_prepare_change(struct ring_row *row, const struct ring_ledger *ledger,
                                      enum sharing sharing)
{
    if (!row_has_saved(row, ledger, RING_AT_PEAK) || !row_has_saved(row, ledger, RING_AT_COPY))
        row_save(row, ledger, sharing);
    atomic_signal_fence(memory_order_seq_cst);
}

__attribute__((always_inline)) static inline void
row_count_allocation(struct ring_row *row, const struct ring_ledger *ledger, struct entry entry,
                     enum sharing sharing)
{
    row_prepare_change(row, ledger, sharing);
    if (__builtin_expect(entry.is_range, 0)) {
        struct ring_range_row *range = (struct ring_range_row *)row;
        if (range->only_size && range->only_size != entry.size)
            range->only_size = 0;
        range->bytes_allocated += entry.size;
    }
    count_shared(&row->allocations, 1, sharing);
}

__attribute__((always_inline)) static inline void row_count_free(struct ring_row *row,
                                                                 const struct ring_ledger *ledger,
                                                                 struct entry entry,
                                                                 enum sharing sharing)
{
    row_prepare_change(row, ledger, sharing);
    if (__builtin_expect(entry.is_range, 0))
        ((struct ring_range_row *)row)->bytes_freed += entry.size;
#if defined(__x86_64__)
    if (sharing == WITH_SIGNAL_HANDLERS) {
        __asm__("incl %0" : "+m"(*(uint32_t *)&row->frees));
        return;
    }
#endif
    row->frees++;
}

/* Declares a new peak, if `level` is one. */
static inline void ledger_note_level(struct ring_ledger *ledger, int64_t level, uint64_t now_ns,
                                     enum sharing sharing)
{
    if (level > (int64_t)atomic_load_explicit(&ledger->peak_bytes, memory_order_relaxed))
        ledger_raise_peak(ledger, (uint64_t)level, now_ns, sharing);
}

/* Rows must hold at least the level whenever a peak is declared. So call this after a row has
 * counted an allocation, and before it counts a free. */
static inline void ledger_change_level(struct ring_ledger *ledger, int64_t change, uint64_t now_ns)
{
    int64_t before = atomic_fetch_add(&ledger->level, change);
    /* The thread that raised the level may not have got round to declaring it. */
    ledger_note_level(ledger, change > 0 ? before + change : before, now_ns, WITH_THREADS);
}
