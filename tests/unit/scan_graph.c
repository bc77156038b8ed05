/* The scan's algorithms against their definitions, on seeded random heaps. */
#include "reader/scan/graph/holdings.h"
#include "reader/scan/graph/losses.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 1500, MOST_BLOCKS = 24, HOLDERS = 6, PEERS = 4, STACKS = 3, LONG = 200000 };

/* Each block of a small heap is a kind of its own, and sets of blocks are bits. */
struct heap {
    struct block_list blocks;
    struct heap_graph graph;
    uint32_t edges[MOST_BLOCKS], held[HOLDERS];
    uint32_t targets[HOLDERS * MOST_BLOCKS];
    struct targets lists[HOLDERS], all_roots;
    struct holder_roots roots;
};

static uint32_t below(GRand *random, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)limit);
}

static uint32_t some_of(GRand *random, uint32_t count, uint32_t most, uint32_t *list,
                        size_t *length)
{
    uint32_t set = 0;
    for (uint32_t left = below(random, most + 1); left; left--)
        set |= 1U << (list[(*length)++] = below(random, count));
    return set;
}

static void make_heap(struct heap *heap, GRand *random)
{
    uint32_t count = 1 + below(random, MOST_BLOCKS), degree = 1 + below(random, 4);
    *heap = (struct heap){.blocks = {count, g_new(uint64_t, count), g_new(uint32_t, count),
                                     g_array_new(false, false, sizeof(struct block_kind))}};
    heap_graph_init(&heap->graph, count);
    heap->graph.slices[0] = g_new(uint32_t, count * degree);
    size_t length = 0;
    uint64_t address = 4096;
    for (uint32_t block = 0; block < count; block++) {
        struct block_kind kind = {below(random, below(random, 8) ? 40 : 200000),
                                  below(random, STACKS), below(random, 100)};
        g_array_append_val(heap->blocks.kinds, kind);
        heap->blocks.kind_ids[block] = block;
        heap->blocks.addresses[block] = address;
        address += (kind.size + 8 + below(random, below(random, 8) ? 16 : 100000)) / 8 * 8;
        heap->edges[block] = some_of(random, count, degree, heap->graph.slices[0], &length);
        heap->graph.ends[block] = (uint32_t)length;
    }
    length = 0;
    for (size_t i = 0; i < HOLDERS; i++) {
        size_t first = length;
        heap->held[i] = some_of(random, count, below(random, 3), heap->targets, &length);
        heap->lists[i] = (struct targets){heap->targets + first, length - first};
    }
    heap->all_roots = (struct targets){heap->targets, length};
    heap->roots = (struct holder_roots){heap->lists, HOLDERS, PEERS};
}

static void for_random_heaps(void (*check)(const struct heap *heap))
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        struct heap heap;
        make_heap(&heap, random);
        check(&heap);
        heap_graph_clear(&heap.graph);
        block_list_clear(&heap.blocks);
    }
}

static uint32_t reached(const struct heap *heap, uint32_t from, uint32_t avoided)
{
    for (uint32_t before = 0; (from &= ~avoided) != before;) {
        before = from;
        for (uint32_t block = 0; block < heap->blocks.count; block++)
            from |= before >> block & 1 ? heap->edges[block] : 0;
    }
    return from;
}

static uint32_t held_by_first(const struct heap *heap, uint32_t holders, uint32_t left_out)
{
    uint32_t set = 0;
    for (uint32_t i = 0; i < holders; i++)
        set |= i == left_out ? 0 : heap->held[i];
    return set;
}

static void check_index(const struct heap *heap)
{
    const struct block_list *blocks = &heap->blocks;
    struct block_index index;
    block_index_init(&index, blocks);
    for (uint32_t block = 0; block < blocks->count; block++) {
        uint64_t start = blocks->addresses[block], end = MAX(block_end(blocks, block), start + 1);
        assert_int_equal(block_index_find(&index, start), block);
        assert_int_equal(block_index_find(&index, (start + end) / 2), block);
        assert_int_equal(block_index_find(&index, end - 1), block);
        bool is_next = block + 1 < blocks->count && blocks->addresses[block + 1] == end;
        assert_int_equal(block_index_find(&index, end), is_next ? block + 1 : NO_BLOCK);
    }
    assert_int_equal(block_index_find(&index, blocks->addresses[0] - 1), NO_BLOCK);
    block_index_clear(&index);
}

static void check_losses(const struct heap *heap)
{
    g_autoptr(GArray) losses = find_losses(&heap->blocks, &heap->graph, heap->all_roots);
    uint32_t alive = reached(heap, held_by_first(heap, HOLDERS, HOLDERS), 0), direct = 0, lost = 0;
    uint64_t kept_bytes = 0, indirect_bytes = 0;
    uint32_t leader = 0;
    /* Each block is a kind of its own. */
    for (guint i = 0; i < losses->len; i++) {
        const struct loss *loss = &g_array_index(losses, struct loss, i);
        assert_true(loss->blocks == 1 && !((alive | lost) >> loss->kind & 1));
        lost |= 1U << loss->kind;
        leader = loss->is_indirect ? leader : loss->kind;
        assert_true(loss->leaders_kind == leader &&
                    reached(heap, 1U << leader, 0) >> loss->kind & 1);
        direct |= 1U << leader;
        kept_bytes += loss->kept_bytes;
        indirect_bytes += loss->is_indirect ? block_kind_of(&heap->blocks, loss->kind)->size : 0;
    }
    assert_int_equal(lost | alive, (1U << heap->blocks.count) - 1);
    assert_int_equal(kept_bytes, indirect_bytes);
    /* The direct blocks lead to all that is lost, and none of them could be spared. */
    assert_int_equal(reached(heap, direct, 0) | alive, (1U << heap->blocks.count) - 1);
    for (uint32_t block = 0; block < heap->blocks.count; block++) {
        if (!(direct >> block & 1))
            continue;
        assert_false(reached(heap, direct & ~(1U << block), 0) >> block & 1);
        for (uint32_t other = 0; other < heap->blocks.count; other++)
            if (reached(heap, 1U << other, 0) >> block & 1)
                assert_true(block_kind_of(&heap->blocks, block)->first_seen <=
                            block_kind_of(&heap->blocks, other)->first_seen);
    }
}

/* The blocks that would not be reached without the item, by those who have a claim to them. */
static uint32_t dominated_by(const struct heap *heap, uint32_t item)
{
    uint32_t count = heap->blocks.count, taken = 0, dominated = 0;
    for (uint32_t holders = PEERS; holders <= HOLDERS; holders++) {
        uint32_t all = reached(heap, held_by_first(heap, holders, HOLDERS), taken);
        uint32_t without = reached(heap, held_by_first(heap, holders, item - count),
                                   taken | (item < count ? 1U << item : 0));
        dominated |= all & ~without;
        taken |= all;
    }
    return dominated;
}

static void check_dominators(const struct heap *heap)
{
    struct dominator_tree tree;
    dominator_tree_init(&tree, &heap->graph, &heap->roots);
    uint32_t below_node[MOST_BLOCKS + HOLDERS + 1] = {0};
    for (uint32_t node = tree.node_count; node-- > 1;) {
        below_node[node] |= tree.items[node] < heap->blocks.count ? 1U << tree.items[node] : 0;
        assert_int_equal(below_node[node], dominated_by(heap, tree.items[node]));
        assert_true(tree.dominators[node] < node);
        below_node[tree.dominators[node]] |= below_node[node];
    }
    assert_int_equal(below_node[0], reached(heap, held_by_first(heap, HOLDERS, HOLDERS), 0));
    dominator_tree_clear(&tree);
}

static uint32_t blocks_below(const struct link *parent)
{
    uint32_t set = 0;
    for (const struct link *link = parent->first_child; link; link = link->next_sibling) {
        assert_in_range(link->depth, 1, STACKS);
        for (guint i = 0; i < link->counts->len; i++)
            set |= 1U << ((const struct kind_count *)link->counts->pdata[i])->kind;
        set |= blocks_below(link);
    }
    return set;
}

static void check_holdings(const struct heap *heap)
{
    g_autoptr(GPtrArray) holdings = find_holdings(&heap->blocks, &heap->graph, &heap->roots);
    uint32_t seen = 0;
    for (guint i = 0; i < holdings->len; i++) {
        const struct holding *holding = holdings->pdata[i];
        uint32_t set = blocks_below(&holding->top);
        assert_true(set && !(set & seen));
        seen |= set;
        if (holding->holder_count == 1)
            assert_int_equal(set, dominated_by(heap, heap->blocks.count + holding->holders[0]));
        for (unsigned j = 0; j < holding->holder_count; j++)
            assert_int_equal(set & ~reached(heap, heap->held[holding->holders[j]], 0), 0);
    }
    assert_int_equal(seen, reached(heap, held_by_first(heap, HOLDERS, HOLDERS), 0));
}

static void every_address_finds_its_block(G_GNUC_UNUSED void **state)
{
    for_random_heaps(check_index);
}

static void the_fewest_blocks_are_lost_themselves(G_GNUC_UNUSED void **state)
{
    for_random_heaps(check_losses);
}

static void a_dominator_is_on_every_way(G_GNUC_UNUSED void **state)
{
    for_random_heaps(check_dominators);
}

static void each_reachable_block_has_one_holding(G_GNUC_UNUSED void **state)
{
    for_random_heaps(check_holdings);
}

static void a_long_doubly_linked_ring_is_one_link(G_GNUC_UNUSED void **state)
{
    struct block_list blocks = {LONG, NULL, g_new0(uint32_t, LONG),
                                g_array_new(false, true, sizeof(struct block_kind))};
    g_array_set_size(blocks.kinds, 1);
    struct heap_graph graph;
    heap_graph_init(&graph, LONG);
    for (uint32_t block = 0; block < LONG; block++) {
        uint32_t **slice = &graph.slices[block / SLICE_BLOCKS], at = block % SLICE_BLOCKS * 2;
        *slice = *slice ? *slice : g_new(uint32_t, 2 * SLICE_BLOCKS);
        (*slice)[at] = (block + 1) % LONG;
        (*slice)[at + 1] = (block + LONG - 1) % LONG;
        graph.ends[block] = at + 2;
    }
    struct targets head = {&(uint32_t){0}, 1};
    g_autoptr(GPtrArray) holdings =
        find_holdings(&blocks, &graph, &(struct holder_roots){&head, 1, 1});
    const struct link *link = ((const struct holding *)holdings->pdata[0])->top.first_child;
    assert_true(holdings->len == 1 && !link->first_child && !link->next_sibling);
    g_autoptr(GArray) losses = find_losses(&blocks, &graph, (struct targets){0});
    const struct loss *loss = (const struct loss *)losses->data;
    assert_true(losses->len == 2 && loss[0].blocks == 1 && loss[1].blocks == LONG - 1);
    heap_graph_clear(&graph);
    block_list_clear(&blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_finds_its_block),
        cmocka_unit_test(the_fewest_blocks_are_lost_themselves),
        cmocka_unit_test(a_dominator_is_on_every_way),
        cmocka_unit_test(each_reachable_block_has_one_holding),
        cmocka_unit_test(a_long_doubly_linked_ring_is_one_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
