/* Keeps the ring's two ledgers: one of all blocks, while the mode lets every call be seen, and one
 * of the samples. docs/ledger.md has the method. Lock-free.
 *
 * A block is entered after it is acquired, and taken out before it is released. */
#pragma once

#include "preload/ledger/own_rows.h"
#include "preload/ledger/shadow.h"
#include "preload/state/lanes.h"

/* Once the ring has a header, and before the first call. */
void ledger_start_process(void);

/* The lane is about to act on this mode word. A mode that lets frees go unseen closes the
 * ledger of all blocks, and a later one may open a new one. */
void ledger_follow_mode(struct lane *lane, uint32_t word);

/* So many calls came before it could take them. */
void ledger_miss_calls(uint64_t count);

/* Whether so many blocks came or went unseen that some function must be unhooked. Only once the
 * process has started. */
bool ledger_misses_a_function(void);

/* For calls that have no lane. */
void ledger_allocate_without_lane(const void *block, uint64_t size, enum trace_call call);
void ledger_free_without_lane(struct entry entry);

/* Returns the sample's row, for the second. */
ring_row_id ledger_add_sample(ring_ref stack, enum trace_call call, unsigned level, uint64_t size);
void ledger_remove_sample(ring_row_id row, unsigned level, uint64_t size);

/* For realloc, which takes its block out first and only then learns whether that has gone. */
void ledger_put_back(const void *block, struct entry entry);

/* Call around the counting of a realloc's free and allocation, so that the history gets no point
 * from between the two, where the block is missing. */
void ledger_begin_resize(struct account *account, struct entry old, uint64_t size);
void ledger_end_resize(struct account *account);

/* The rest is inlined into the hooks. */

/* A block of this size always has the clock read, so that the history has large steps on time. */
enum { LARGE_BLOCK_BITS = 10 };

void account_read_clock(struct account *account, uint64_t bytes_to_free);
void account_report(struct account *account);
void ledger_allocate_slowly(struct account *account, const void *block, uint64_t size,
                            ring_ref stack, enum trace_call call);

static inline int64_t clock_weight(uint64_t size)
{
    return (int64_t)(1 + (size >> LARGE_BLOCK_BITS));
}

static inline void account_pass_time(struct account *account, uint64_t size, bool frees)
{
    account->calls_until_clock -= clock_weight(size);
    if (__builtin_expect(account->calls_until_clock <= 0, 0))
        account_read_clock(account, frees ? size : 0);
}

static inline void account_change_level(struct account *account, int64_t change)
{
    account->unreported += change;
    if (__builtin_expect((uint64_t)(account->unreported + account->allowance) >
                             2 * (uint64_t)account->allowance,
                         0))
        account_report(account);
}

static inline void account_add_to_level(struct account *account, uint64_t size, bool is_alone)
{
    if (!is_alone) {
        account_change_level(account, (int64_t)size);
        return;
    }
    struct ring_ledger *ledger = account->book->ledger;
    ring_count((_Atomic uint64_t *)&ledger->level, size);
    atomic_signal_fence(memory_order_seq_cst);
    ledger_note_level(ledger, atomic_load_explicit(&ledger->level, memory_order_relaxed),
                      account->now_ns, WITH_SIGNAL_HANDLERS);
}

static inline const struct id_index *rows_to_search(const struct account *account, bool is_alone)
{
    return is_alone ? &account->book->rows : &account->own_rows.by_key;
}

__attribute__((always_inline)) static inline void ledger_allocate(struct account *account,
                                                                  const void *block, uint64_t size,
                                                                  ring_ref stack,
                                                                  enum trace_call call)
{
    struct book *book = account->book;
    if (__builtin_expect(!book, 0))
        return;
    account_pass_time(account, size, false);
    bool is_alone = !process_has_threads();
    const struct id_index *rows = rows_to_search(account, is_alone);
    struct entry entry = {
        .row = find_row_of_size(rows, (struct ring_row_key){.stack = stack, .call = call}, size)};
    if (__builtin_expect(!entry.row || !shadow_try_put((uintptr_t)block, size, entry), 0)) {
        ledger_allocate_slowly(account, block, size, stack, call);
        return;
    }
    row_count_allocation(row_at(entry.row), book->ledger, entry, WITH_SIGNAL_HANDLERS);
    account_add_to_level(account, size, is_alone);
}

/* The slot of a block that was just acquired is often in no cache. It can come during the walk. */
static inline void ledger_expect(const void *block)
{
    if (__builtin_expect(shadow_root != NULL, 1))
        __builtin_prefetch(shadow_slot(shadow_slot_number(SHADOW_MAIN_PLANE, (uintptr_t)block)), 1);
}

/* The same for the index of its row, which can come while the clock is read. */
static inline void ledger_expect_row(const struct account *account, uint64_t size, ring_ref stack,
                                     enum trace_call call)
{
    struct ring_row_key key = {.stack = stack, .call = call, .size = (uint32_t)size};
    if (__builtin_expect(account->book != NULL, 1))
        id_index_expect(rows_to_search(account, !process_has_threads()),
                        row_key_hash(ring_row_key_pack(key)));
}

/* And for the row of a block that was taken out. */
static inline void ledger_expect_entry(struct entry entry)
{
    if (__builtin_expect(entry.row != 0, 1)) {
        __builtin_prefetch(&row_at(entry.row)->key);
        __builtin_prefetch(&row_at(entry.row)->frees);
    }
}

/* The entry's row is 0 for a block that the shadow does not have. */
static inline struct entry ledger_take(const void *block)
{
    return __builtin_expect(shadow_root != NULL, 1) ? shadow_take((uintptr_t)block)
                                                    : (struct entry){0};
}

/* The shadow would take such a pointer for the block that it points into. */
static inline bool pointer_is_misaligned(const void *block)
{
    return (uintptr_t)block % 8 != 0;
}

/* Whether the free of a block with this entry may be a double or invalid one. Where such frees are
 * common, as after a fork, only the first count. */
static inline bool ledger_suspects_free(const struct account *account, const void *block,
                                        struct entry entry)
{
    enum { MOST_SUSPECTS = 100 };
    const struct book *book = account->book;
    return pointer_is_misaligned(block) ||
           (!entry.row && book && book->ledger->unknown_frees < MOST_SUSPECTS);
}

/* Counts the free of a block that was taken out. */
__attribute__((always_inline)) static inline void ledger_free(struct account *account,
                                                              struct entry entry)
{
    struct book *book = account->book;
    if (__builtin_expect(!book, 0))
        return;
    struct ring_ledger *ledger = book->ledger;
    if (__builtin_expect(entry.row < book->first_row, 0)) {
        ledger->unknown_frees++;
        return;
    }
    if (!process_has_threads()) {
        struct ring_row *row = row_at(entry.row);
        uint64_t size = row_size(row, entry);
        account_pass_time(account, size, true);
        ring_count((_Atomic uint64_t *)&ledger->level, -size);
        row_count_free(row, ledger, entry, WITH_SIGNAL_HANDLERS);
        return;
    }
    struct counting_place place = own_rows_find(account, entry);
    if (__builtin_expect(!place.row, 0)) {
        /* With a free that it cannot count, what it holds would be too much. */
        ledger->closed_ns = account->now_ns + 1;
        return;
    }
    struct ring_row *row = row_at(place.row);
    uint64_t size = row_size(row, entry);
    account_pass_time(account, size, true);
    account_change_level(account, -(int64_t)size);
    row_count_free(row, ledger, entry, place.is_own ? WITH_SIGNAL_HANDLERS : WITH_THREADS);
}
