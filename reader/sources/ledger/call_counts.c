#include "reader/sources/ledger/call_counts.h"

enum { RECENT_BITS = 10 };

struct call_count {
    uint32_t stack;
    uint8_t flags, sample_level;
    uint64_t size;
    struct amount reported, total;
};

struct call_counts {
    GHashTable *all; /* a set of struct call_count */

    /* Every event is counted, and most find their count here. */
    struct recent_count {
        uint64_t size, blocks;
        uint32_t stack;
    } recent[1 << RECENT_BITS];
};

static uint32_t hash_of(uint32_t stack, uint64_t size)
{
    return (stack * 0x85ebca6bU + (uint32_t)size) * 0x9e3779b1U;
}

static guint hash_count(const void *key)
{
    const struct call_count *count = key;
    return hash_of(count->stack, count->size);
}

static gboolean count_same_calls(const void *left, const void *right)
{
    const struct call_count *a = left;
    const struct call_count *b = right;
    return a->stack == b->stack && a->size == b->size && a->flags == b->flags &&
           a->sample_level == b->sample_level;
}

struct call_counts *call_counts_new(void)
{
    struct call_counts *counts = g_new0(struct call_counts, 1);
    counts->all = g_hash_table_new_full(hash_count, count_same_calls, g_free, NULL);
    return counts;
}

void call_counts_free(struct call_counts *counts)
{
    g_hash_table_unref(counts->all);
    g_free(counts);
}

static struct call_count *find(struct call_counts *counts, struct call_count key)
{
    struct call_count *count = g_hash_table_lookup(counts->all, &key);
    if (!count)
        g_hash_table_add(counts->all, count = g_memdup2(&key, sizeof key));
    return count;
}

static struct call_count range_around(struct call_count key)
{
    return (struct call_count){
        .stack = key.stack,
        .flags = LEDGER_OF_RANGE,
        .sample_level = key.sample_level,
        .size = ring_size_range_start(ring_size_range(key.size)) + 1,
    };
}

static void add_reported(struct call_counts *counts, struct recent_count calls, unsigned level)
{
    struct call_count key = {
        .stack = calls.stack, .sample_level = (uint8_t)level, .size = calls.size};
    /* As in the ledger, a long run's ever new sizes must not take ever more memory. */
    if (calls.size >= RING_SMALLEST_RANGE && g_hash_table_size(counts->all) >= 1 << 20 &&
        !g_hash_table_contains(counts->all, &key))
        key = range_around(key);
    if (calls.blocks)
        amount_add(&find(counts, key)->reported,
                   (struct amount){calls.blocks * calls.size, calls.blocks});
}

void call_counts_take_events(struct call_counts *counts, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind != EVENT_ALLOC && event->kind != EVENT_REALLOC)
            continue;
        struct recent_count call = {event->block.size, 1, event->stack};
        if (G_UNLIKELY(event_sample_level(event)))
            add_reported(counts, call, event_sample_level(event));
        struct recent_count *recent =
            &counts->recent[hash_of(call.stack, call.size) >> (32 - RECENT_BITS)];
        if (G_LIKELY(recent->stack == call.stack && recent->size == call.size)) {
            recent->blocks++;
            continue;
        }
        if (recent->blocks)
            add_reported(counts, *recent, 0);
        *recent = call;
    }
}

void call_counts_take_total(struct call_counts *counts, const struct heap_line *total,
                            unsigned sample_level)
{
    struct call_count key = {.stack = total->stack,
                             .flags = total->flags,
                             .sample_level = (uint8_t)sample_level,
                             .size = total->size};
    amount_add(&find(counts, key)->total, total->amount);
}

/* What was reported under a size may since have become part of its range's total. */
static void move_excess_to_ranges(struct call_counts *counts)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, counts->all);
    for (struct call_count *count; g_hash_table_iter_next(&each, (void **)&count, NULL);) {
        if (count->flags || count->size < RING_SMALLEST_RANGE ||
            count->reported.blocks <= count->total.blocks)
            continue;
        struct call_count key = range_around(*count);
        struct call_count *range = g_hash_table_lookup(counts->all, &key);
        if (!range)
            continue;
        amount_add(&range->reported, count->reported);
        amount_subtract(&range->reported, count->total);
        count->reported = count->total;
    }
}

GArray *call_counts_take_news(struct call_counts *counts, uint32_t sample_bytes)
{
    for (size_t i = 0; i < G_N_ELEMENTS(counts->recent); i++) {
        if (counts->recent[i].blocks)
            add_reported(counts, counts->recent[i], 0);
        counts->recent[i].blocks = 0;
    }
    move_excess_to_ranges(counts);

    GArray *news = heap_lines_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, counts->all);
    for (struct call_count *count; g_hash_table_iter_next(&each, (void **)&count, NULL);) {
        struct heap_line line = {count->stack, count->flags, count->size, count->total, CALL_NONE};
        count->total = (struct amount){0};
        if (line.amount.blocks <= count->reported.blocks ||
            line.amount.bytes < count->reported.bytes)
            continue;
        struct amount before = count->reported;
        count->reported = line.amount;
        amount_subtract(&line.amount, before);
        line.amount = samples_stand_for(line.amount, sample_bytes, count->sample_level);
        g_array_append_val(news, line);
    }
    heap_lines_settle(news);
    return news;
}
