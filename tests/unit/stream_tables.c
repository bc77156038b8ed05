/* The stream's two tables, each against a naive model. */
#include "tests/unit/unit.h"

#include "reader/model/call_tree.h"
#include "reader/stream/live_blocks.h"
#include "reader/stream/mappings.h"

static void live_blocks_agree_with_an_array(G_GNUC_UNUSED void **state)
{
    enum { ADDRESSES = 200000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint64_t *sizes = g_new0(uint64_t, ADDRESSES);
    struct live_blocks table;
    live_blocks_init(&table);
    for (int round = 1; round < 1000000; round++) {
        int index = g_rand_int_range(random, 0, MIN(round, ADDRESSES));
        uint64_t address = 0x7f0000000000 + 16 * (uint64_t)index;
        if (g_rand_int_range(random, 0, 3)) {
            struct block *slot = live_blocks_claim(&table, address);
            assert_int_equal(slot->address ? slot->size : 0, sizes[index]);
            sizes[index] = (uint64_t)round;
            *slot = (struct block){.address = address, .size = sizes[index]};
        } else {
            struct block block;
            assert_int_equal(live_blocks_take(&table, address, &block) ? block.size : 0,
                             sizes[index]);
            sizes[index] = 0;
        }
    }
    live_blocks_clear(&table);
}

static void a_run_of_blocks_can_wrap_around_the_table(G_GNUC_UNUSED void **state)
{
    enum { BLOCKS = 3 * BUCKET_SLOTS };
    struct live_blocks table;
    live_blocks_init(&table);
    uint64_t addresses[BLOCKS];
    for (uint64_t address = 16, found = 0; found < BLOCKS; address += 16) {
        if (live_blocks_key(&table, address).bucket == table.bucket_mask) {
            *live_blocks_claim(&table, address) = (struct block){.address = address};
            addresses[found++] = address;
        }
    }
    struct block block;
    for (size_t i = 0; i < BLOCKS; i++)
        assert_true(live_blocks_take(&table, addresses[i], &block));
    assert_false(live_blocks_take(&table, 0, &block));
    for (size_t i = 0; i <= table.bucket_mask; i++)
        assert_int_equal(table.buckets[i].tags, 0);
    live_blocks_clear(&table);
}

static void ten_million_blocks_fit_in_450_mib(G_GNUC_UNUSED void **state)
{
    struct live_blocks table;
    live_blocks_init(&table);
    while (table.entry_capacity < 10000000)
        live_blocks_grow(&table);
    size_t index_size = (table.bucket_mask + 1) * sizeof(struct block_bucket);
    assert_in_range(index_size + 10000000 * sizeof(struct block), 1, 450 << 20);
    live_blocks_clear(&table);
}

static void mappings_agree_with_a_page_table(G_GNUC_UNUSED void **state)
{
    enum { PAGES = 64 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    uint32_t owners[PAGES] = {0};
    struct mappings mappings;
    mappings_init(&mappings);
    for (uint32_t round = 1; round < 20000; round++) {
        uint64_t start = (uint64_t)g_rand_int_range(random, 0, PAGES);
        uint64_t end = (uint64_t)g_rand_int_range(random, (int)start, PAGES + 1);
        for (struct mapping_piece piece; mappings_take(&mappings, start, end, &piece);) {
            for (uint64_t page = piece.range.address; page < piece.range.address + piece.range.size;
                 page++) {
                assert_in_range(page, start, end - 1);
                assert_int_equal(owners[page], piece.range.stack);
                owners[page] = 0;
            }
        }
        uint32_t owner = g_rand_boolean(random) ? round : 0;
        for (uint64_t page = start; page < end; page++) {
            assert_int_equal(owners[page], 0);
            owners[page] = owner;
        }
        if (owner)
            mappings_add(&mappings,
                         &(struct block){.address = start, .size = end - start, .stack = owner});
    }
    mappings_clear(&mappings);
}

/* Folding numbers pairs whose first half is no node of the tree. */
static void a_call_tree_numbers_any_pairs(G_GNUC_UNUSED void **state)
{
    enum { CALLERS = 3000, FRAMES = 4, ROUNDS = 30000 };
    static uint32_t numbers[CALLERS][FRAMES];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct call_tree tree;
    call_tree_init(&tree);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint32_t caller = g_rand_int(random) % CALLERS;
        uint32_t frame = g_rand_int(random) % FRAMES;
        if (!numbers[caller][frame])
            numbers[caller][frame] = tree.count;
        assert_int_equal(call_tree_child(&tree, caller, frame), numbers[caller][frame]);
    }
    call_tree_clear(&tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_tree_numbers_any_pairs),
        cmocka_unit_test(live_blocks_agree_with_an_array),
        cmocka_unit_test(a_run_of_blocks_can_wrap_around_the_table),
        cmocka_unit_test(ten_million_blocks_fit_in_450_mib),
        cmocka_unit_test(mappings_agree_with_a_page_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
