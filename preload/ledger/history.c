#include "preload/ledger/history.h"

#include "preload/ledger/weight.h"
#include "preload/state/dense_memory.h"
#include "preload/system/memory.h"
#include "ringbuf/write/tables.h"

enum {
    SHORTEST_INTERVAL_NS = 10000000,
    /* Adding up the rows takes at most this part of one thread's time. */
    TIME_SHARE = 256,
    NS_PER_ROW = 16,
    /* Spikes have such a part too, and may save it up for so many. */
    MOST_SPIKES_AT_ONCE = 16,
    /* A spike is ending once it falls by this part. */
    FALL_PART = 64,
    /* A point that a signal handler has abandoned holds up the next for this long. */
    LONGEST_POINT_NS = 2000000000,
    ACTIVE_RESOLUTION_NS = 100000,
    FEWEST_SUM_BITS = 6,
    MOST_SUM_BITS = 15,
    SUM_PROBES = 64,
    PROBES_WHEN_CROWDED = 8,
    CENSUS_SHARE_OF_TABLES = 256,
};

struct stack_sum {
    uint32_t stack_plus_one;
    uint32_t blocks;
    int64_t bytes;
};

struct sums {
    struct stack_sum *slots;
    uint32_t bits;
    bool is_crowded; /* some stack has no slot */
    int64_t bytes, blocks;
    uint64_t allocations, bytes_allocated;
};

/* Both books' points are added up here, by one thread at a time. All zero in between. */
static struct stack_sum *sum_slots;
static _Atomic uint64_t busy_until_ns;

void history_start_process(void)
{
    sum_slots = NULL;
    busy_until_ns = 0;
}

static size_t slot_count(const struct sums *sums)
{
    return ((size_t)1 << sums->bits) + SUM_PROBES;
}

/* Where there are too many stacks for the slots, small ones give way. */
static void add_to_stack(struct sums *sums, ring_ref stack, int64_t bytes, int64_t blocks)
{
    sums->bytes += bytes;
    sums->blocks += blocks;
    struct stack_sum *sum = &sums->slots[stack * 0x9e3779b1U >> (32 - sums->bits)];
    struct stack_sum *smallest = sum;
    int probes = sums->is_crowded ? PROBES_WHEN_CROWDED : SUM_PROBES;
    for (int i = 1; i < probes && sum->stack_plus_one && sum->stack_plus_one != stack + 1; i++)
        if (__builtin_llabs((++sum)->bytes) < __builtin_llabs(smallest->bytes))
            smallest = sum;
    if (sum->stack_plus_one && sum->stack_plus_one != stack + 1) {
        sums->is_crowded = true;
        if (__builtin_llabs(smallest->bytes) >= __builtin_llabs(bytes))
            return;
        *(sum = smallest) = (struct stack_sum){0};
    }
    sum->stack_plus_one = stack + 1;
    sum->bytes += bytes;
    sum->blocks += (uint32_t)blocks;
}

static void add_row(struct sums *sums, const struct ring_row *row, struct ring_row_key key,
                    uint32_t mark)
{
    uint64_t allocations = row->allocations;
    uint64_t bytes_allocated = key.is_range ? ((const struct ring_range_row *)row)->bytes_allocated
                                            : allocations * key.size;
    struct ring_row_live live = ring_row_live_at(row, key.is_range, RING_AT_COPY, mark);
    int64_t blocks = (int32_t)live.blocks;
    int64_t bytes = key.is_range ? (int64_t)live.bytes : blocks * key.size;
    if (key.sample_level && allocations) {
        double weight = sample_weight(bytes_allocated / allocations, key.sample_level);
        bytes = (int64_t)((double)bytes * weight);
        blocks = (int64_t)((double)blocks * weight + 0.5);
        bytes_allocated = (uint64_t)((double)bytes_allocated * weight);
        allocations = (uint64_t)((double)allocations * weight);
    }
    sums->allocations += allocations;
    sums->bytes_allocated += bytes_allocated;
    if (blocks || bytes)
        add_to_stack(sums, key.stack, bytes, blocks);
}

static struct open_resize *resize_of(const struct account *account)
{
    return &account->book->resizes[row_key_hash((uintptr_t)account) >> (64 - RESIZE_SLOT_BITS)];
}

void history_begin_resize(const struct account *account)
{
    struct open_resize *resize = resize_of(account);
    atomic_store_explicit(&resize->mark, process->ring.header->copy_mark, memory_order_relaxed);
    atomic_store_explicit(&resize->since_ns, account->now_ns, memory_order_release);
    atomic_thread_fence(memory_order_release);
}

void history_end_resize(const struct account *account)
{
    struct open_resize *resize = resize_of(account);
    uint32_t mark = process->ring.header->copy_mark;
    if (resize->mark != mark)
        account->book->torn_mark = mark;
    atomic_store_explicit(&resize->since_ns, 0, memory_order_release);
}

/* One that has been open for long was abandoned by a signal handler. */
static bool mark_is_within_resize(const struct book *book, uint32_t mark, uint64_t time_ns)
{
    for (size_t i = 0; i < 1U << RESIZE_SLOT_BITS; i++) {
        uint64_t since_ns = book->resizes[i].since_ns;
        if (since_ns && since_ns + LONGEST_POINT_NS > time_ns && book->resizes[i].mark != mark)
            return true;
    }
    return book->torn_mark == mark;
}

/* False if the sums are of no one moment: a reader has begun a copy meanwhile, or they may have
 * half of a realloc. */
static bool add_up_rows(struct sums *sums, const struct book *book, uint64_t time_ns)
{
    uint32_t mark = ++process->ring.header->copy_mark;
    for (ring_ref place = book->ledger->chunks; place;) {
        const struct ring_row_chunk *chunk = ring_table_at(&process->ring, place);
        for (uint32_t i = 0; i < chunk->capacity; i++) {
            const struct ring_row *row = ring_chunk_row(chunk, chunk->has_ranges, i);
            add_row(sums, row, ring_row_key_unpack(row->key), mark);
        }
        place = chunk->next;
    }
    return process->ring.header->copy_mark == mark && !mark_is_within_resize(book, mark, time_ns);
}

static struct ring_history_stack *smallest_stack(struct ring_history_point *point)
{
    struct ring_history_stack *smallest = point->stacks;
    for (uint32_t i = 1; i < point->stack_count; i++)
        if (point->stacks[i].bytes < smallest->bytes)
            smallest = &point->stacks[i];
    return smallest;
}

static bool holds_blocks(const struct stack_sum *sum)
{
    return sum->bytes > 0 && (int32_t)sum->blocks > 0;
}

static struct ring_history_stack history_stack(const struct stack_sum *sum)
{
    return (struct ring_history_stack){sum->stack_plus_one - 1, sum->blocks, (uint64_t)sum->bytes};
}

/* Returns how many there were to choose from. */
static uint32_t keep_largest(struct ring_history_point *point, const struct sums *sums)
{
    struct ring_history_stack *smallest = NULL;
    uint32_t count = 0;
    point->stack_count = 0;
    for (const struct stack_sum *sum = sums->slots; sum < sums->slots + slot_count(sums); sum++) {
        count += holds_blocks(sum);
        if (!holds_blocks(sum) || (smallest && sum->bytes <= (int64_t)smallest->bytes))
            continue;
        *(smallest ? smallest : &point->stacks[point->stack_count++]) = history_stack(sum);
        if (point->stack_count == RING_HISTORY_STACKS)
            smallest = smallest_stack(point);
    }
    return count;
}

/* NULL if there was no room for it, or on a scratch ring. */
static void *entry_at(ring_ref entry)
{
    return entry ? ring_table_at(&process->ring, entry) : NULL;
}

/* Points and censuses both begin with it. */
static uint64_t time_of(ring_ref entry)
{
    const _Atomic uint64_t *time_ns = entry_at(entry);
    return time_ns ? *time_ns : 0;
}

struct spare_moment {
    size_t index;
    ring_ref later; /* the next in time; 0 if this one is not in use */
};

/* One that is not in use, or else the one whose neighbours are closest together. */
static struct spare_moment spare_moment(const _Atomic ring_ref *entries, size_t count)
{
    /* Static for the sake of small stacks. */
    static uint8_t in_order[RING_HISTORY_POINTS];
    static uint64_t times[RING_HISTORY_POINTS];
    for (size_t i = 0; i < count; i++) {
        times[i] = time_of(entries[i]);
        if (!times[i])
            return (struct spare_moment){i, 0};
        size_t at = i;
        for (; at > 0 && times[in_order[at - 1]] > times[i]; at--)
            in_order[at] = in_order[at - 1];
        in_order[at] = (uint8_t)i;
    }
    size_t best = 1;
    for (size_t i = 2; i + 1 < count; i++)
        if (times[in_order[i + 1]] - times[in_order[i - 1]] <
            times[in_order[best + 1]] - times[in_order[best - 1]])
            best = i;
    return (struct spare_moment){in_order[best], entries[in_order[best + 1]]};
}

static void begin_rewriting(_Atomic uint64_t *time_ns)
{
    *time_ns = 0;
    /* A reader that copies any of the new contents must then see that the time has changed. */
    atomic_thread_fence(memory_order_release);
}

/* NULL if the entry has no room. */
static struct ring_history_point *point_in(_Atomic ring_ref *entry)
{
    if (!*entry)
        *entry = spare_table_entry(sizeof(struct ring_history_point), RING_TABLE_UNIT);
    return entry_at(*entry);
}

static void forget_spike(ring_ref entry)
{
    struct ring_history_point *spike = entry_at(entry);
    if (spike)
        begin_rewriting(&spike->time_ns);
}

/* Makes an earlier moment the point's spike, if it is one and the highest. */
static void offer_spike(struct ring_history_point *point, const struct ring_history_point *moment)
{
    if (!moment || !moment->time_ns || moment->bytes <= ring_spike_threshold(point->bytes))
        return;
    struct ring_history_point *spike = point_in(&point->spike);
    if (!spike || (spike->time_ns && spike->bytes >= moment->bytes))
        return;
    begin_rewriting(&spike->time_ns);
    memcpy(&spike->bytes, &moment->bytes,
           sizeof *spike - offsetof(struct ring_history_point, bytes));
    spike->time_ns = moment->time_ns;
}

/* If one is given up for it, the later one takes the highest of it and their spikes. */
static struct ring_history_point *unused_point(struct ring_ledger *ledger)
{
    struct spare_moment spare = spare_moment(ledger->history, RING_HISTORY_POINTS);
    struct ring_history_point *point = point_in(&ledger->history[spare.index]);
    struct ring_history_point *later = entry_at(spare.later);
    if (!point || !later)
        return point;
    offer_spike(later, point);
    offer_spike(later, entry_at(point->spike));
    begin_rewriting(&point->time_ns);
    forget_spike(point->spike);
    return point;
}

static struct ring_census *unused_census(struct ring_ledger *ledger, uint32_t stack_count)
{
    _Atomic ring_ref *entry =
        &ledger->censuses[spare_moment(ledger->censuses, RING_CENSUSES).index];
    struct ring_census *census = entry_at(*entry);
    if (census && census->capacity >= stack_count) {
        begin_rewriting(&census->time_ns);
        return census;
    }
    uint32_t capacity = stack_count + stack_count / 2;
    size_t size = sizeof *census + capacity * sizeof *census->stacks;
    ring_ref larger = size <= process->ring.header->table_capacity / CENSUS_SHARE_OF_TABLES
                          ? spare_table_entry(size, RING_TABLE_UNIT)
                          : 0;
    census = entry_at(larger);
    if (census) {
        census->capacity = capacity;
        *entry = larger;
    }
    return census;
}

static void add_census(struct book *book, const struct sums *sums, uint32_t stack_count,
                       uint64_t time_ns)
{
    book->next_census_ns = time_ns + (time_ns - book->ledger->opened_ns) / RING_CENSUSES;
    struct ring_census *census = unused_census(book->ledger, stack_count);
    if (!census)
        return;
    struct ring_history_stack *stack = census->stacks;
    for (const struct stack_sum *sum = sums->slots; sum < sums->slots + slot_count(sums); sum++)
        if (holds_blocks(sum))
            *stack++ = history_stack(sum);
    census->stack_count = stack_count;
    census->check = ring_mix_stacks(stack_count, census->stacks, stack_count);
    census->time_ns = time_ns;
}

/* Returns how many stacks hold blocks. */
static uint32_t write_point(struct ring_history_point *point, const struct sums *sums,
                            uint64_t time_ns)
{
    point->bytes = (uint64_t)sums->bytes;
    point->blocks = (uint64_t)sums->blocks;
    point->allocations = sums->allocations;
    point->bytes_allocated = sums->bytes_allocated;
    uint32_t stack_count = keep_largest(point, sums);
    point->check = ring_history_check(point);
    point->time_ns = time_ns;
    return stack_count;
}

static void add_point(struct book *book, const struct sums *sums, uint64_t time_ns)
{
    struct ring_ledger *ledger = book->ledger;
    struct ring_history_point *point = unused_point(ledger);
    if (!point)
        return;
    uint32_t stack_count = write_point(point, sums, time_ns);
    offer_spike(point, entry_at(ledger->spike));
    forget_spike(ledger->spike);
    if (stack_count > RING_HISTORY_STACKS && !sums->is_crowded && time_ns >= book->next_census_ns)
        add_census(book, sums, stack_count, time_ns);
}

static void add_spike(struct book *book, const struct sums *sums, uint64_t time_ns)
{
    struct ring_history_point *spike = point_in(&book->ledger->spike);
    if (!spike)
        return;
    begin_rewriting(&spike->time_ns);
    write_point(spike, sums, time_ns);
}

static void add_moment(struct book *book, uint64_t time_ns, bool is_spike)
{
    if (!sum_slots && !dense_memory_has_failed())
        sum_slots = private_memory((((size_t)1 << MOST_SUM_BITS) + SUM_PROBES) * sizeof *sum_slots);
    if (!sum_slots)
        return;
    struct sums sums = {.slots = sum_slots, .bits = FEWEST_SUM_BITS};
    while (sums.bits < MOST_SUM_BITS && 1U << sums.bits < 2 * book->row_count)
        sums.bits++;

    /* Threads that have yet to report may leave the level below zero. */
    int64_t level = book->ledger->level;
    if (add_up_rows(&sums, book, time_ns)) {
        (is_spike ? add_spike : add_point)(book, &sums, time_ns);
        book->top_of_spike = 0;
        book->spike_threshold = ring_spike_threshold(level > 0 ? (uint64_t)level : 0) + 1;
    }
    memset(sums.slots, 0, slot_count(&sums) * sizeof *sums.slots);
}

static uint64_t longer(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The time that earns one adding up. By the rows and not by the clock, which would count a wait for
 * the processor too. */
static uint64_t price_ns(const struct book *book)
{
    return (uint64_t)TIME_SHARE * NS_PER_ROW * ((uint64_t)book->row_count + book->own_row_count);
}

static bool can_pay_for_spike(const struct book *book, uint64_t now_ns)
{
    return book->spikes_paid_ns < now_ns + MOST_SPIKES_AT_ONCE * price_ns(book);
}

static bool spike_is_ending(struct book *book, uint64_t now_ns, uint64_t bytes_to_free)
{
    int64_t threshold = (int64_t)book->spike_threshold, level = book->ledger->level;
    if (!threshold || level < threshold)
        return false;
    int64_t top = book->top_of_spike;
    if (level > top)
        book->top_of_spike = top = level;
    /* Lesser spikes must not use up the time that a large one needs. There are few doublings. */
    return level - (int64_t)bytes_to_free < top - top / FALL_PART &&
           (level / 2 >= threshold || can_pay_for_spike(book, now_ns));
}

void history_advance(struct book *book, uint64_t now_ns, uint64_t bytes_to_free)
{
    struct ring_ledger *ledger = book->ledger;
    /* The heap has been as it is since the last call, which may be long ago. */
    uint64_t since_ns = ledger->active_ns;
    if (now_ns > since_ns + ACTIVE_RESOLUTION_NS)
        ledger->active_ns = now_ns;
    bool is_due = now_ns >= longer(book->next_point_ns, ledger->opened_ns + SHORTEST_INTERVAL_NS);
    if (!is_due && !spike_is_ending(book, now_ns, bytes_to_free))
        return;

    uint64_t busy_ns = busy_until_ns;
    if (now_ns < busy_ns ||
        !atomic_compare_exchange_strong(&busy_until_ns, &busy_ns, now_ns + LONGEST_POINT_NS))
        return;
    add_moment(book, since_ns, !is_due);
    if (is_due)
        book->next_point_ns = now_ns + longer(longer(SHORTEST_INTERVAL_NS, price_ns(book)),
                                              (now_ns - ledger->opened_ns) / RING_HISTORY_POINTS);
    else if (can_pay_for_spike(book, now_ns))
        book->spikes_paid_ns = longer(book->spikes_paid_ns, now_ns) + price_ns(book);
    busy_until_ns = 0;
}
