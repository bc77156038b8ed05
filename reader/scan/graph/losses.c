#include "reader/scan/graph/losses.h"

#include "reader/base/order.h"
#include "reader/scan/graph/large_array.h"

/* The first two are lost, and not yet judged. */
enum block_state { ORPHAN, POINTED_TO, REACHED, DIRECT, INDIRECT };

struct search {
    const struct block_list *blocks;
    const struct heap_graph *graph;
    uint8_t *states;
    uint32_t *pending;
    uint64_t *kept_bytes; /* by direct block */
    uint32_t *leaders;    /* by indirect block; that one may have been taken by another since */
    uint32_t leader;
    uint64_t leaders_bytes;
};

static inline bool reach(void *states, uint32_t block)
{
    uint8_t *state = (uint8_t *)states + block;
    bool is_new = *state == ORPHAN;
    *state = REACHED;
    return is_new;
}

/* An earlier leader comes with all that it had taken. */
static inline bool take_for_leader(void *state, uint32_t block)
{
    struct search *search = state;
    enum block_state was = search->states[block];
    if (was == REACHED || was == INDIRECT || block == search->leader)
        return false;
    search->states[block] = INDIRECT;
    search->leaders[block] = search->leader;
    search->leaders_bytes += block_kind_of(search->blocks, block)->size;
    if (was == DIRECT)
        search->leaders_bytes += search->kept_bytes[block];
    return was != DIRECT;
}

static void lead_from(struct search *search, uint32_t block)
{
    search->states[block] = DIRECT;
    search->leader = block;
    search->leaders_bytes = 0;
    heap_graph_flood(search->graph, heap_graph_targets(search->graph, block), search->pending,
                     take_for_leader, search);
    if (search->leaders_bytes)
        search->kept_bytes[block] = search->leaders_bytes;
}

static void lead_from_orphans(struct search *search)
{
    uint8_t *states = search->states;
    for (uint32_t block = 0; block < search->blocks->count; block++) {
        if (states[block] == REACHED)
            continue;
        struct targets targets = heap_graph_targets(search->graph, block);
        for (size_t i = 0; i < targets.count; i++)
            if (states[targets.blocks[i]] == ORPHAN && targets.blocks[i] != block)
                states[targets.blocks[i]] = POINTED_TO;
    }
    for (uint32_t block = 0; block < search->blocks->count; block++)
        if (states[block] == ORPHAN)
            lead_from(search, block);
}

static int compare_ages(const void *left, const void *right, void *all_kinds)
{
    const struct block_kind *kinds = all_kinds;
    uint32_t a = kinds[*(const uint32_t *)left].first_seen;
    uint32_t b = kinds[*(const uint32_t *)right].first_seen;
    return (a > b) - (a < b);
}

/* What is left lies on or behind cycles. A parent is usually made before the children that point
 * back to it, so the oldest kinds lead first. */
static void lead_from_cycles(struct search *search)
{
    const struct block_list *blocks = search->blocks;
    g_autofree uint32_t *first_of_kind = g_new0(uint32_t, blocks->kinds->len); /* plus one */
    g_autofree uint32_t *next_of_kind = LARGE_ARRAY(uint32_t, blocks->count);
    g_autoptr(GArray) kinds = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t block = blocks->count; block-- > 0;) {
        if (search->states[block] != POINTED_TO)
            continue;
        uint32_t kind = blocks->kind_ids[block];
        if (!first_of_kind[kind])
            g_array_append_val(kinds, kind);
        next_of_kind[block] = first_of_kind[kind];
        first_of_kind[kind] = block + 1;
    }
    g_array_sort_with_data(kinds, compare_ages, blocks->kinds->data);
    for (guint i = 0; i < kinds->len; i++)
        for (uint32_t next = first_of_kind[g_array_index(kinds, uint32_t, i)]; next;
             next = next_of_kind[next - 1])
            if (search->states[next - 1] == POINTED_TO)
                lead_from(search, next - 1);
}

static uint32_t final_leader(const struct search *search, uint32_t block)
{
    uint32_t leader = block;
    while (search->states[leader] == INDIRECT)
        leader = search->leaders[leader];
    for (uint32_t next; block != leader; block = next) {
        next = search->leaders[block];
        search->leaders[block] = leader;
    }
    return leader;
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    if (a->leaders_kind != b->leaders_kind)
        return larger_first(b->leaders_kind, a->leaders_kind);
    return a->is_indirect != b->is_indirect ? a->is_indirect - b->is_indirect
                                            : larger_first(b->kind, a->kind);
}

static GArray *list_losses(const struct search *search)
{
    const struct block_list *blocks = search->blocks;
    GArray *losses = g_array_new(false, false, sizeof(struct loss));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL); /* the index, plus one */
    for (uint32_t block = 0; block < blocks->count; block++) {
        if (search->states[block] == REACHED)
            continue;
        struct loss like = {blocks->kind_ids[block], blocks->kind_ids[final_leader(search, block)],
                            .is_indirect = search->states[block] == INDIRECT};
        void *key = GSIZE_TO_POINTER(
            ((size_t)like.leaders_kind * blocks->kinds->len + like.kind) * 2 + like.is_indirect);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (!number) {
            number = g_array_append_val(losses, like)->len;
            g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        }
        struct loss *loss = &g_array_index(losses, struct loss, number - 1);
        loss->blocks++;
        loss->kept_bytes += like.is_indirect ? 0 : search->kept_bytes[block];
    }
    g_array_sort(losses, compare_losses);
    return losses;
}

GArray *find_losses(const struct block_list *blocks, const struct heap_graph *graph,
                    struct targets roots)
{
    g_autofree uint8_t *states = LARGE_ARRAY(uint8_t, blocks->count);
    g_autofree uint32_t *pending = LARGE_ARRAY(uint32_t, blocks->count);
    g_autofree uint64_t *kept_bytes = LARGE_ARRAY(uint64_t, blocks->count);
    g_autofree uint32_t *leaders = LARGE_ARRAY(uint32_t, blocks->count);
    struct search search = {blocks, graph, states, pending, kept_bytes, leaders, NO_BLOCK, 0};
    heap_graph_flood(graph, roots, pending, reach, states);
    lead_from_orphans(&search);
    lead_from_cycles(&search);
    return list_losses(&search);
}
