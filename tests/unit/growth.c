#include "tests/unit/unit.h"

#include "reader/analyses/analysis.h"
#include "reader/analyses/growth/rising_sites.h"
#include "tests/unit/scene.h"

enum { ROUNDS = 3000, SLOTS = 4000, CACHE = 1 << 24, LEAKS = 2 << 24, SIZE = 4096 };

static void assert_only_growth(struct scene *scene, const char *functions, uint64_t most_bytes)
{
    scene_end_process(scene, END_EXIT);
    struct analysis *analysis = analysis_new(scene_stream(scene), scene->symbols, NULL);
    analysis_follow(analysis, &growth_metric);
    scene_play(scene);
    struct profile *profile = analysis_profile(analysis, &growth_metric);
    assert_int_equal(profile->main.sites->len, functions != NULL);
    if (functions) {
        const struct site *site = &g_array_index(profile->main.sites, struct site, 0);
        assert_int_equal(site->stack, scene_stack(scene, functions));
        assert_in_range(site->amount.bytes, most_bytes * 2 / 3, most_bytes);
    }
    profile_free(profile);
}

/* The cache is filled from one place in no time, and then renewed from another. */
static void write_cache(struct scene *scene, const char *leaking_stack, uint64_t leak_size)
{
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        scene_alloc(scene, CACHE + slot * SIZE, SIZE, "obtain;put;fill;main");
        scene->now_ns -= SCENE_STEP_NS;
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t address = CACHE + (uint64_t)(g_rand_int(random) % SLOTS) * SIZE;
        scene_free(scene, address);
        scene_alloc(scene, address, SIZE, "obtain;put;serve;main");
        if (leaking_stack)
            scene_alloc(scene, LEAKS + round * SIZE, leak_size, leaking_stack);
    }
}

static void a_cache_that_moves_between_stacks_is_no_growth(void **state)
{
    write_cache(*state, NULL, 0);
    assert_only_growth(*state, NULL, 0);
}

static void a_small_leak_shows_beside_it(void **state)
{
    write_cache(*state, "leak;main", 16);
    assert_only_growth(*state, "leak;main", 16UL * ROUNDS);
}

/* As a server's pools: two connections that stay, and a reload. */
static void one_large_step_beside_small_ones_is_no_growth(void **state)
{
    struct scene *scene = *state;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        scene_alloc(scene, CACHE, 16, "serve;main");
        scene_free(scene, CACHE);
        if (round == ROUNDS / 4 || round == ROUNDS / 2)
            scene_alloc(scene, LEAKS + round * SIZE, 16, "pool;accept;main");
        if (round == ROUNDS * 4 / 5)
            scene_alloc(scene, LEAKS + round * SIZE, 1000, "pool;reload;main");
    }
    assert_only_growth(scene, NULL, 0);
}

static void a_leak_that_shares_its_site_gets_the_blame(void **state)
{
    write_cache(*state, "obtain;leak;main", 1000);
    assert_only_growth(*state, "obtain;leak;main", 1000UL * ROUNDS);
}

/* It is full within a third of the run, and from then on its sizes differ only by chance. */
static void a_cache_of_mixed_sizes_is_no_growth(void **state)
{
    enum { CACHES = 20, FEW_SLOTS = 200 };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    bool is_filled[CACHES][FEW_SLOTS] = {0};
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (uint64_t cache = 0; cache < CACHES; cache++) {
            uint64_t slot = g_rand_int(random) % FEW_SLOTS;
            uint64_t address = CACHE + (cache * FEW_SLOTS + slot) * SIZE;
            g_autofree char *stack = g_strdup_printf("put%u;main", (unsigned)cache);
            if (is_filled[cache][slot])
                scene_free(*state, address);
            scene_alloc(*state, address, 1 + g_rand_int(random) % SIZE, stack);
            is_filled[cache][slot] = true;
        }
    }
    assert_only_growth(*state, NULL, 0);
}

/* Each round takes ten steps, of which the buffer is held for `held_steps`. */
static void write_rebuilds(struct scene *scene, uint64_t held_steps, uint64_t gain)
{
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        uint64_t start_ns = scene->now_ns;
        scene_alloc(scene, CACHE, 100 + (round - 1) * gain, "rebuild;main");
        scene->now_ns = start_ns + held_steps * SCENE_STEP_NS;
        scene_free(scene, CACHE);
        scene->now_ns = start_ns + 10 * SCENE_STEP_NS;
    }
}

static void write_churn(struct scene *scene, unsigned steps)
{
    for (unsigned i = 0; i < steps / 2; i++) {
        scene_alloc(scene, LEAKS, 1, "log;main");
        scene_free(scene, LEAKS);
    }
}

static void a_buffer_that_is_freed_for_a_larger_one_grows(void **state)
{
    write_rebuilds(*state, 10, 100);
    assert_only_growth(*state, "rebuild;main", 100UL * ROUNDS);
}

static void it_grows_though_epochs_end_in_its_gaps(void **state)
{
    write_rebuilds(*state, 6, 100);
    assert_only_growth(*state, "rebuild;main", 100UL * ROUNDS);
}

static void it_grows_though_a_shutdown_follows(void **state)
{
    scene_alloc(*state, LEAKS + SIZE, SIZE, "settings;main");
    write_rebuilds(*state, 9, 100);
    write_churn(*state, 1200); /* just over an epoch */
    assert_only_growth(*state, "rebuild;main", 100UL * ROUNDS);
}

static void a_buffer_that_was_given_up_long_ago_is_no_growth(void **state)
{
    write_rebuilds(*state, 9, 100);
    write_churn(*state, 3 * ROUNDS);
    assert_only_growth(*state, NULL, 0);
}

static void a_buffer_that_is_rebuilt_at_one_size_is_no_growth(void **state)
{
    write_rebuilds(*state, 9, 0);
    assert_only_growth(*state, NULL, 0);
}

static void ever_larger_scratch_blocks_are_no_growth(void **state)
{
    write_rebuilds(*state, 4, 100);
    assert_only_growth(*state, NULL, 0);
}

/* No stack rises more than once. */
static void a_site_grows_through_many_stacks(void **state)
{
    struct scene *scene = *state;
    struct level_history history;
    struct owner *owner = owner_new();
    level_history_init(owner, &history);
    enum { STACKS = 20 };
    for (unsigned i = 0; i < STACKS; i++) {
        g_autofree char *functions = g_strdup_printf("remember;handler%u;main", i);
        uint64_t now_ns = SCENE_START_NS + i * SCENE_STEP_NS;
        level_history_reach(&history, SCENE_START_NS, now_ns);
        level_history_add(&history, scene_stack(scene, functions), (struct amount){SIZE, 1},
                          now_ns);
        uint32_t steady = scene_stack(scene, "steady;main");
        if (i % 2)
            level_history_remove(&history, steady, (struct amount){1, 0}, false, now_ns);
        else
            level_history_add(&history, steady, (struct amount){i ? 1 : SIZE, !i}, now_ns);
    }
    struct codes *codes = codes_new(owner, scene->trace, scene->symbols);
    struct folding *folding = folding_new(owner, codes, &(struct fold_settings){0});
    struct rising_sites rising = find_rising_sites(&history, &(struct judging){.folding = folding});
    assert_in_range(rising.stacks->len, STACKS - 4, STACKS);
    for (unsigned i = 0; i < rising.stacks->len; i++)
        assert_int_equal(g_array_index(rising.stacks, struct rising_stack, i).gained.bytes, SIZE);
    g_array_unref(rising.stacks);
    owner_free(owner);
}

/* One element in each of `filling` rounds, of `rounds`. Nothing else allocates. */
static void write_vector(struct scene *scene, unsigned filling, unsigned rounds,
                         const char *const callers[2])
{
    uint64_t start_ns = scene->now_ns;
    uint64_t address = 0;
    for (unsigned round = 1, resizes = 0; round <= filling; round *= 2, resizes++) {
        scene->now_ns = start_ns + 100UL * round * SCENE_STEP_NS;
        uint64_t larger = (resizes + 1UL) << 32;
        scene_alloc(scene, larger, 2UL * round * SIZE, callers[resizes % 2]);
        if (address)
            scene_free(scene, address);
        address = larger;
    }
    scene->now_ns = start_ns + 100UL * rounds * SCENE_STEP_NS;
    scene_free(scene, address);
}

static const char *const one_caller[] = {"push;main", "push;main"};

static void a_vector_grows_until_its_next_doubling(void **state)
{
    write_vector(*state, 1000, 1000, one_caller);
    assert_only_growth(*state, "push;main", 1024UL * SIZE);
}

static void a_vector_grows_just_after_one(void **state)
{
    write_vector(*state, 600, 600, one_caller);
    assert_only_growth(*state, "push;main", 1024UL * SIZE);
}

static void a_vector_grows_through_several_callers(void **state)
{
    write_vector(*state, 1000, 1000, (const char *const[]){"push;read;main", "push;write;main"});
    assert_only_growth(*state, "push;write;main", 1024UL * SIZE);
}

static void a_vector_whose_doubling_is_overdue_has_stopped(void **state)
{
    write_vector(*state, 1000, 1600, one_caller);
    assert_only_growth(*state, NULL, 0);
}

static void more_blocks_are_no_resizes(void **state)
{
    struct scene *scene = *state;
    uint64_t start_ns = scene->now_ns;
    static const unsigned rounds[] = {0, 1, 300, 301, 600, 601, 602, 603};
    for (unsigned i = 0; i < G_N_ELEMENTS(rounds); i++) {
        scene->now_ns = start_ns + 100UL * rounds[i] * SCENE_STEP_NS;
        scene_alloc(scene, CACHE + i * SIZE, SIZE, "load;main");
    }
    scene->now_ns = start_ns + 100000UL * SCENE_STEP_NS;
    assert_only_growth(scene, NULL, 0);
}

static void a_resize_during_the_shutdown_hides_no_leak(void **state)
{
    enum { LEAKING = 400, FREEING = 100 };
    struct scene *scene = *state;
    uint64_t start_ns = scene->now_ns;
    uint64_t address = 0;
    for (uint64_t round = 1; round <= 600; round++) {
        scene->now_ns = start_ns + 100 * round * SCENE_STEP_NS;
        if (round <= LEAKING)
            scene_alloc(scene, LEAKS + (round - 1) * SIZE, SIZE, "leak;main");
        for (uint64_t i = 0; round > LEAKING && round <= LEAKING + FREEING && i < 4; i++)
            scene_free(scene, LEAKS + (4 * (round - LEAKING - 1) + i) * SIZE);
        if (round % 60 || (round / 60 & (round / 60 - 1)))
            continue;
        scene_alloc(scene, round << 32, round, "push;main");
        if (address)
            scene_free(scene, address);
        address = round << 32;
    }
    scene_end_process(scene, END_EXIT);
    struct analysis *analysis = analysis_new(scene_stream(scene), scene->symbols, NULL);
    analysis_follow(analysis, &growth_metric);
    scene_play(scene);
    struct profile *profile = analysis_profile(analysis, &growth_metric);
    assert_int_equal(profile->main.sites->len, 2);
    assert_in_range(profile->main.total.bytes, LEAKING * SIZE * 2 / 3, LEAKING * SIZE);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(a_cache_that_moves_between_stacks_is_no_growth),
        scene_test(a_small_leak_shows_beside_it),
        scene_test(one_large_step_beside_small_ones_is_no_growth),
        scene_test(a_leak_that_shares_its_site_gets_the_blame),
        scene_test(a_cache_of_mixed_sizes_is_no_growth),
        scene_test(a_buffer_that_is_freed_for_a_larger_one_grows),
        scene_test(it_grows_though_epochs_end_in_its_gaps),
        scene_test(it_grows_though_a_shutdown_follows),
        scene_test(a_buffer_that_was_given_up_long_ago_is_no_growth),
        scene_test(a_buffer_that_is_rebuilt_at_one_size_is_no_growth),
        scene_test(ever_larger_scratch_blocks_are_no_growth),
        scene_test(a_site_grows_through_many_stacks),
        scene_test(a_vector_grows_until_its_next_doubling),
        scene_test(a_vector_grows_just_after_one),
        scene_test(a_vector_grows_through_several_callers),
        scene_test(a_vector_whose_doubling_is_overdue_has_stopped),
        scene_test(more_blocks_are_no_resizes),
        scene_test(a_resize_during_the_shutdown_hides_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
