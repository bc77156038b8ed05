#include "preload/ledger/ledger.h"

#include "preload/ledger/history.h"
#include "preload/ledger/weight.h"
#include "preload/loader/next.h"
#include "preload/stacks/python/code.h"
#include "ringbuf/format/mode.h"

enum {
    /* A lane that makes calls faster than this reads the clock for fewer and fewer of them. */
    BUSY_NS = 50000,
    MOST_CALLS_BETWEEN_CLOCKS = 64,
    CHORES_INTERVAL_NS = 10000000,
    /* A lane that reports often may keep more to itself, so a quiet one leaves the peak exact. */
    REPORTS_PER_DOUBLING = 1024,
    FIRST_ALLOWANCE = 256,
    LARGEST_ALLOWANCE = 32 << 10,
};

static _Atomic(struct book *) latest_book, book_of_samples;
/* The latest mode word that has let frees go unseen, or 0. */
static _Atomic uint32_t gap_word;

static bool is_open(const struct book *book)
{
    return book && !book->ledger->closed_ns;
}

/* Of the threads that race to replace `old`, all get the winner's. */
static struct book *open_book(struct book *old, uint32_t word)
{
    ring_ref place;
    struct book *book = shadow_root ? book_create(&place) : NULL;
    if (!book)
        return NULL;
    book->mode_word = word;
    book->ledger->shadow = (uintptr_t)shadow_root;
    book->ledger->is_from_start = !gap_word;
    if (!atomic_compare_exchange_strong(&latest_book, &old, book))
        return old;
    process->ring.header->ledger = place;
    return book;
}

void ledger_start_process(void)
{
    latest_book = book_of_samples = NULL;
    gap_word = 0;
    own_rows_start_process();
    history_start_process();
    /* glibc's smallest block takes 32 bytes. */
    shadow_start_process(malloc_is_from("__libc_start_main"));
    uint32_t word = process->ring.header->mode_word;
    if (mode_sees_every_call(ring_mode_in(word)))
        open_book(NULL, word);
}

static void note_gap(uint32_t word)
{
    uint32_t seen = gap_word;
    while ((!seen || ring_mode_is_newer(word, seen)) &&
           !atomic_compare_exchange_weak(&gap_word, &seen, word)) {
    }
    struct book *book = latest_book;
    if (is_open(book) && ring_mode_is_newer(word, book->mode_word))
        book->ledger->closed_ns = ring_clock_ns(CLOCK_MONOTONIC);
    /* Watched blocks too may now be freed unseen. */
    readable_epoch++;
}

bool python_host_watch_block(uintptr_t address)
{
    const struct book *book = latest_book;
    return is_open(book) && shadow_watch(address, book->first_row);
}

/* Each new ledger takes room for good. So after a gap, only `heap` opens one, which has no other
 * account, and the modes with events do not, which recorders raise again and again. */
static struct book *book_for(uint32_t word)
{
    enum trace_mode mode = ring_mode_in(word);
    if (!mode_sees_every_call(mode)) {
        note_gap(word);
        return NULL;
    }
    struct book *book = latest_book;
    if (is_open(book))
        return book;
    bool is_late = gap_word && ring_mode_is_newer(gap_word, word);
    bool has_samples = process->ring.header->modes_used & 1U << MODE_SAMPLED;
    return !is_late && (mode == MODE_HEAP || (!book && !has_samples)) ? open_book(book, word)
                                                                      : NULL;
}

void ledger_follow_mode(struct lane *lane, uint32_t word)
{
    struct book *book = book_for(word);
    if (book != lane->account.book)
        lane->account = (struct account){.book = book};
    lane->account.chores_are_due = ring_mode_in(word) == MODE_HEAP ? &lane->writer.anchored : NULL;
}

void ledger_miss_calls(uint64_t count)
{
    struct book *book = latest_book;
    if (book)
        book->ledger->missed_allocations += count;
}

void account_read_clock(struct account *account, uint64_t bytes_to_free)
{
    uint64_t now_ns = ring_clock_ns(CLOCK_MONOTONIC);
    int64_t calls = now_ns - account->now_ns < BUSY_NS ? 2 * account->calls_between_clocks : 1;
    account->calls_until_clock = account->calls_between_clocks =
        calls < MOST_CALLS_BETWEEN_CLOCKS ? calls : MOST_CALLS_BETWEEN_CLOCKS;
    account->now_ns = now_ns;
    history_advance(account->book, now_ns, bytes_to_free);
    if (account->chores_are_due && now_ns >= account->chores_ns) {
        *account->chores_are_due = true;
        account->chores_ns = now_ns + CHORES_INTERVAL_NS;
    }
}

void account_report(struct account *account)
{
    struct ring_ledger *ledger = account->book->ledger;
    int64_t change = account->unreported;
    account->unreported = 0;
    ledger_change_level(ledger, change, account->now_ns);
    if (account->allowance < LARGEST_ALLOWANCE && ++account->reports % REPORTS_PER_DOUBLING == 0) {
        int64_t more = account->allowance ? account->allowance : FIRST_ALLOWANCE;
        /* The level may be too low by that at the true peak, and too high at the one declared. */
        ledger->slack += 2 * (uint64_t)more;
        account->allowance += more;
    }
}

/* A block that is displaced was freed unseen, since its address is in use again. */
static bool enter(struct account *account, uintptr_t address, uint64_t size, struct entry entry)
{
    struct entry displaced = {0};
    bool is_entered = entry.row && (shadow_try_put(address, size, entry) ||
                                    shadow_put_slowly(address, size, entry, &displaced));
    if (displaced.row >= account->book->first_row) {
        ledger_free(account, displaced);
        account->book->ledger->unseen_frees++;
    }
    if (!is_entered)
        account->book->ledger->missed_allocations++;
    return is_entered;
}

void ledger_allocate_slowly(struct account *account, const void *block, uint64_t size,
                            ring_ref stack, enum trace_call call)
{
    bool is_alone = !process_has_threads();
    struct entry entry =
        book_entry(account->book, (struct ring_row_key){.stack = stack, .call = call}, size);
    struct counting_place place = {entry.row, is_alone};
    if (entry.row && !is_alone)
        place = own_rows_find(account, entry);
    entry.row = place.row;
    if (!enter(account, (uintptr_t)block, size, entry))
        return;
    row_count_allocation(row_at(entry.row), account->book->ledger, entry,
                         place.is_own ? WITH_SIGNAL_HANDLERS : WITH_THREADS);
    account_add_to_level(account, size, is_alone);
}

void ledger_put_back(const void *block, struct entry entry)
{
    struct entry displaced;
    if (entry.row)
        shadow_put_slowly((uintptr_t)block, row_size(row_at(entry.row), entry), entry, &displaced);
}

void ledger_begin_resize(struct account *account, struct entry old, uint64_t size)
{
    if (!account->book)
        return;
    uint64_t old_size = old.row >= account->book->first_row ? row_size(row_at(old.row), old) : 0;
    int64_t weight = clock_weight(size) + clock_weight(old_size);
    /* If either half would read the clock, that is done now instead. */
    if (account->calls_until_clock <= weight) {
        account_read_clock(account, size < old_size ? old_size - size : 0);
        account->calls_until_clock += weight;
    }
    history_begin_resize(account);
}

void ledger_end_resize(struct account *account)
{
    if (account->book)
        history_end_resize(account);
}

/* An account for one call. It reports at once, and its first uses of a row make no own one. */
static struct account passing_account(void)
{
    return (struct account){.book = book_for(process->ring.header->mode_word)};
}

void ledger_allocate_without_lane(const void *block, uint64_t size, enum trace_call call)
{
    struct account account = passing_account();
    ledger_allocate(&account, block, size, 0, call);
}

void ledger_free_without_lane(struct entry entry)
{
    struct account account = passing_account();
    ledger_free(&account, entry);
}

bool ledger_misses_a_function(void)
{
    /* An allocator may hand out a few that it has made for itself, as for a text of its figures. */
    enum { MOST_STRAYS = 9 };
    const struct book *book = latest_book;
    if (!is_open(book))
        return false;
    const struct ring_ledger *ledger = book->ledger;
    bool has_every_block = ledger->is_from_start && !ledger->missed_allocations &&
                           !process->ring.header->identity.forked_from;
    return ledger->unseen_frees + (has_every_block ? ledger->unknown_frees : 0) > MOST_STRAYS;
}

static struct book *ensure_book_of_samples(void)
{
    ring_ref place;
    struct book *none = NULL;
    struct book *book = book_of_samples ? NULL : book_create(&place);
    if (book && atomic_compare_exchange_strong(&book_of_samples, &none, book)) {
        book->ledger->is_from_start = true;
        process->ring.header->ledger_of_samples = place;
    }
    return book_of_samples;
}

/* The history is only worth its room in a process whose samples are read. */
static uint64_t pass_time_for_sample(struct book *book, uint64_t bytes_to_free)
{
    uint64_t now_ns = ring_clock_ns(CLOCK_MONOTONIC);
    if (process->ring.header->modes_used & 1U << MODE_SAMPLED)
        history_advance(book, now_ns, bytes_to_free);
    return now_ns;
}

static int64_t weighted_size(uint64_t size, unsigned level)
{
    return (int64_t)((double)size * sample_weight(size, level));
}

ring_row_id ledger_add_sample(ring_ref stack, enum trace_call call, unsigned level, uint64_t size)
{
    struct book *book = ensure_book_of_samples();
    if (!book)
        return 0;
    uint64_t now_ns = pass_time_for_sample(book, 0);
    struct entry entry = book_entry(
        book, (struct ring_row_key){.stack = stack, .sample_level = level, .call = call}, size);
    if (!entry.row) {
        book->ledger->missed_allocations++;
        return 0;
    }
    row_count_allocation(row_at(entry.row), book->ledger, entry, WITH_THREADS);
    ledger_change_level(book->ledger, weighted_size(size, level), now_ns);
    return entry.row;
}

void ledger_remove_sample(ring_row_id row, unsigned level, uint64_t size)
{
    struct book *book = book_of_samples;
    if (!row || !book)
        return;
    int64_t bytes = weighted_size(size, level);
    ledger_change_level(book->ledger, -bytes, pass_time_for_sample(book, (uint64_t)bytes));
    struct entry entry = {row, ring_row_key_unpack(row_at(row)->key).is_range, size};
    row_count_free(row_at(row), book->ledger, entry, WITH_THREADS);
}
