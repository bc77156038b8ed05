#include "reader/sources/ledger/call_counts.h"

enum { FIRST_BITS = 6, PREFETCH_LEAD = 16, MOST_EXACT_SIZES = 1 << 20 };

struct call_count {
    uint32_t stack;
    uint8_t flags, sample_level;
    bool is_used;
    uint64_t size;
    struct amount reported, total;
};

/* Every allocation of a live process is counted here, so the counts lie in the hash table itself,
 * where they can be prefetched. GLib's would take a third of a recorder's time. */
struct call_counts {
    struct call_count *slots;
    unsigned bits;
    size_t used;
};

static size_t slot_count(const struct call_counts *counts)
{
    return (size_t)1 << counts->bits;
}

static size_t first_place(const struct call_counts *counts, uint32_t stack, uint64_t size)
{
    return ring_mix(size << 32 | size >> 32, stack) * UINT64_C(0x9e3779b97f4a7c15) >>
           (64 - counts->bits);
}

/* The slot that has this count, or the unused one where it would go. */
static inline struct call_count *slot_for(const struct call_counts *counts, struct call_count key)
{
    for (size_t place = first_place(counts, key.stack, key.size);; place++) {
        struct call_count *slot = &counts->slots[place & (slot_count(counts) - 1)];
        if (!slot->is_used || (slot->stack == key.stack && slot->size == key.size &&
                               slot->flags == key.flags && slot->sample_level == key.sample_level))
            return slot;
    }
}

struct call_counts *call_counts_new(void)
{
    struct call_counts *counts = g_new(struct call_counts, 1);
    *counts = (struct call_counts){g_new0(struct call_count, 1 << FIRST_BITS), FIRST_BITS, 0};
    return counts;
}

void call_counts_free(struct call_counts *counts)
{
    g_free(counts->slots);
    g_free(counts);
}

static void grow(struct call_counts *counts)
{
    struct call_counts old = *counts;
    counts->bits++;
    counts->slots = g_new0(struct call_count, slot_count(counts));
    for (size_t i = 0; i < slot_count(&old); i++)
        if (old.slots[i].is_used)
            *slot_for(counts, old.slots[i]) = old.slots[i];
    g_free(old.slots);
}

/* This may move the others. */
static struct call_count *find(struct call_counts *counts, struct call_count key)
{
    struct call_count *slot = slot_for(counts, key);
    if (slot->is_used)
        return slot;
    if (++counts->used > slot_count(counts) / 8 * 5) {
        grow(counts);
        slot = slot_for(counts, key);
    }
    *slot = key;
    slot->is_used = true;
    return slot;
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

static inline void add_reported(struct call_counts *counts, const struct event *event,
                                unsigned level)
{
    struct call_count key = {
        .stack = event->stack, .sample_level = (uint8_t)level, .size = event->block.size};
    struct call_count *count = slot_for(counts, key);
    if (G_UNLIKELY(!count->is_used)) {
        /* As in the ledger, a long run's ever new sizes must not take ever more memory. */
        bool is_one_too_many = key.size >= RING_SMALLEST_RANGE && counts->used >= MOST_EXACT_SIZES;
        count = find(counts, is_one_too_many ? range_around(key) : key);
    }
    amount_add(&count->reported, (struct amount){key.size, 1});
}

void call_counts_take_events(struct call_counts *counts, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        const struct event *ahead = event + MIN(PREFETCH_LEAD, events + count - 1 - event);
        __builtin_prefetch(&counts->slots[first_place(counts, ahead->stack, ahead->block.size)], 1);
        if (event->kind != EVENT_ALLOC && event->kind != EVENT_REALLOC)
            continue;
        if (G_UNLIKELY(event_sample_level(event)))
            add_reported(counts, event, event_sample_level(event));
        add_reported(counts, event, 0);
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
    for (struct call_count *count = counts->slots; count < counts->slots + slot_count(counts);
         count++) {
        if (count->flags || count->size < RING_SMALLEST_RANGE ||
            count->reported.blocks <= count->total.blocks)
            continue;
        struct call_count *range = slot_for(counts, range_around(*count));
        if (!range->is_used)
            continue;
        amount_add(&range->reported, count->reported);
        amount_subtract(&range->reported, count->total);
        count->reported = count->total;
    }
}

GArray *call_counts_take_news(struct call_counts *counts, uint32_t sample_bytes)
{
    move_excess_to_ranges(counts);

    GArray *news = heap_lines_new();
    for (struct call_count *count = counts->slots; count < counts->slots + slot_count(counts);
         count++) {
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
