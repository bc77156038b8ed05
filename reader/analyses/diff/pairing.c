#include "reader/analyses/diff/pairing.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"

/* A trait that would suggest more pairs than this says too little to be worth their cost. */
enum { MOST_PAIRS_OF_TRAIT = 256 };

/* A pairing is an array of these. */
struct mark {
    uint64_t trait;
    uint32_t item;
    uint16_t side, weight;
};

GArray *pairing_new(void)
{
    return g_array_new(false, false, sizeof(struct mark));
}

void pairing_add(GArray *pairing, enum side side, uint32_t item, uint64_t trait, unsigned weight)
{
    struct mark mark = {trait, item, (uint16_t)side, (uint16_t)weight};
    g_array_append_val(pairing, mark);
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left;
    const struct mark *b = right;
    if (a->trait != b->trait)
        return larger_first(b->trait, a->trait);
    return a->side != b->side ? a->side - b->side : larger_first(b->item, a->item);
}

/* `marks` are those of one trait, of which the first `before` are on that side. */
static void add_votes(GArray *votes, const struct mark *marks, size_t before, size_t count)
{
    size_t after = count - before;
    if (before * after > MOST_PAIRS_OF_TRAIT)
        return;
    for (size_t a = 0; a < before; a++) {
        for (size_t b = before; b < count; b++) {
            struct pair vote = {{marks[a].item, marks[b].item},
                                marks->weight / (double)MAX(before, after)};
            g_array_append_val(votes, vote);
        }
    }
}

static int compare_items(const void *left, const void *right)
{
    const uint32_t *a = ((const struct pair *)left)->items;
    const uint32_t *b = ((const struct pair *)right)->items;
    return a[BEFORE] != b[BEFORE] ? larger_first(b[BEFORE], a[BEFORE])
                                  : larger_first(b[AFTER], a[AFTER]);
}

static void add_score(void *pair, const void *vote)
{
    ((struct pair *)pair)->score += ((const struct pair *)vote)->score;
}

/* A new array of struct pair, in the order of their items. */
static GArray *score_pairs(const GArray *sorted_marks)
{
    const struct mark *marks = (const struct mark *)sorted_marks->data;
    GArray *votes = g_array_new(false, false, sizeof(struct pair));
    for (size_t first = 0, end; first < sorted_marks->len; first = end) {
        size_t before = 0;
        for (end = first; end < sorted_marks->len && marks[end].trait == marks[first].trait; end++)
            before += marks[end].side == BEFORE;
        add_votes(votes, marks + first, before, end - first);
    }

    array_sort_unique(votes, compare_items, add_score);
    return votes;
}

static int compare_scores(const void *left, const void *right)
{
    double a = ((const struct pair *)left)->score;
    double b = ((const struct pair *)right)->score;
    return (a < b) - (a > b);
}

GArray *pairing_finish(GArray *pairing, double least_score, pair_test *allowed, void *state)
{
    array_sort_unique(pairing, compare_marks, NULL);
    g_autoptr(GArray) candidates = score_pairs(pairing);
    g_array_unref(pairing);

    /* The sort is stable, so the first candidate with an item is its best choice. */
    g_array_sort(candidates, compare_scores);
    g_autoptr(GHashTable) seen_before = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen_after = g_hash_table_new(NULL, NULL);
    GArray *pairs = g_array_new(false, false, sizeof(struct pair));
    FOR_EACH (const struct pair, pair, candidates) {
        if (pair->score < least_score || !allowed(state, pair))
            continue;
        bool best_before = g_hash_table_add(seen_before, GUINT_TO_POINTER(pair->items[BEFORE]));
        bool best_after = g_hash_table_add(seen_after, GUINT_TO_POINTER(pair->items[AFTER]));
        if (best_before && best_after)
            g_array_append_vals(pairs, pair, 1);
    }
    return pairs;
}
