#include "reader/analyses/history/duration_history.h"

#include "reader/analyses/latency/histogram.h"
#include "reader/base/order.h"

enum { MOST_COUNTS = 32768, FEWEST_BITS = 3, DURATION_BITS = 56 };

G_STATIC_ASSERT(MOST_SLICES <= 1 << (64 - DURATION_BITS));

/* A slice and a rounded duration in one word, so that the table needs no memory for its keys. */
static void *key_of(uint64_t slice, uint64_t duration_ns, unsigned bits)
{
    uint64_t longest_ns = (UINT64_C(1) << DURATION_BITS) - 1;
    return GSIZE_TO_POINTER(slice << DURATION_BITS |
                            histogram_round(MIN(duration_ns, longest_ns), bits));
}

static struct duration_count count_of(const void *key, const void *count)
{
    uint64_t slice = GPOINTER_TO_SIZE(key) >> DURATION_BITS;
    return (struct duration_count){
        (uint32_t)slice, GPOINTER_TO_SIZE(key) - (slice << DURATION_BITS), GPOINTER_TO_SIZE(count)};
}

static unsigned hash_key(const void *key)
{
    return (unsigned)(GPOINTER_TO_SIZE(key) * UINT64_C(0x9e3779b97f4a7c15) >> 32) ^
           count_of(key, NULL).slice * 7919;
}

static void add_count(GHashTable *counts, void *key, uint64_t count)
{
    count += GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));
    g_hash_table_insert(counts, key, GSIZE_TO_POINTER(count));
}

/* The old table is left as it is, since a copy may share it. */
static void count_again(struct duration_history *history, unsigned doublings)
{
    g_autoptr(GHashTable) old = history->counts;
    history->counts = g_hash_table_new(hash_key, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, old);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        struct duration_count was = count_of(key, value);
        add_count(history->counts,
                  key_of((uint64_t)was.slice >> doublings, was.duration_ns, history->bits),
                  was.count);
    }
}

/* Each bit less about halves the different durations. */
static void coarsen_to(struct duration_history *history, unsigned most_counts)
{
    while (g_hash_table_size(history->counts) > most_counts && history->bits > FEWEST_BITS) {
        history->bits--;
        count_again(history, 0);
    }
}

static void add_slice(struct duration_slice *sum, struct duration_slice part)
{
    if (part.count)
        sum->min = sum->count ? MIN(sum->min, part.min) : part.min;
    sum->max = MAX(sum->max, part.max);
    sum->count += part.count;
    sum->total += part.total;
    sum->cut += part.cut;
}

static void merge_slices(struct duration_history *history, unsigned doublings)
{
    for (uint64_t slice = 1; doublings && slice < MOST_SLICES; slice++) {
        add_slice(&history->slices[slice >> doublings], history->slices[slice]);
        history->slices[slice] = (struct duration_slice){0};
    }
    count_again(history, doublings);
}

static uint64_t reach(struct duration_history *history, uint64_t time_ns)
{
    unsigned doublings = slicing_reach(&history->slicing, history->stream, time_ns);
    if (G_UNLIKELY(doublings))
        merge_slices(history, doublings);
    return slice_at(history->slicing, time_ns);
}

struct duration_history *duration_history_new(const struct stream *stream)
{
    struct duration_history *history = g_new0(struct duration_history, 1);
    history->stream = stream;
    history->slicing = SLICING_BEFORE_WINDOW;
    history->bits = HISTOGRAM_BITS;
    history->counts = g_hash_table_new(hash_key, NULL);
    return history;
}

void duration_history_free(struct duration_history *history)
{
    g_hash_table_unref(history->counts);
    g_free(history);
}

void duration_history_add(struct duration_history *history, uint64_t end_ns, uint64_t duration_ns)
{
    uint64_t slice = reach(history, end_ns);
    add_slice(&history->slices[slice],
              (struct duration_slice){1, duration_ns, duration_ns, duration_ns, 0});
    add_count(history->counts, key_of(slice, duration_ns, history->bits), 1);
    coarsen_to(history, MOST_COUNTS);
}

void duration_history_add_cut(struct duration_history *history, uint64_t end_ns)
{
    history->slices[reach(history, end_ns)].cut++;
}

struct duration_history *duration_history_copy(const struct duration_history *history,
                                               unsigned most_counts)
{
    struct duration_history *copy = g_memdup2(history, sizeof *history);
    g_hash_table_ref(copy->counts);
    merge_slices(copy,
                 slicing_reach(&copy->slicing, copy->stream, stream_times(copy->stream).to_ns));
    coarsen_to(copy, most_counts);
    return copy;
}

static int compare_counts(const void *left, const void *right)
{
    const struct duration_count *a = left;
    const struct duration_count *b = right;
    return a->slice != b->slice ? larger_first(b->slice, a->slice)
                                : larger_first(b->duration_ns, a->duration_ns);
}

GArray *duration_history_list(const struct duration_history *history)
{
    GArray *list = g_array_new(false, false, sizeof(struct duration_count));
    GHashTableIter each;
    g_hash_table_iter_init(&each, history->counts);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        struct duration_count count = count_of(key, value);
        g_array_append_val(list, count);
    }
    g_array_sort(list, compare_counts);
    return list;
}
