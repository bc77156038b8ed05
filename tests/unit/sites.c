#include "tests/unit/unit.h"

#include "reader/analyses/call_sites.h"
#include "reader/stream/function_match.h"
#include "reader/symbols/short_name.h"
#include "tests/unit/scene.h"

enum { SITES = 5, ADDRESSES = 300 };

static void assert_site_bytes(const struct site_totals *totals, enum site_measure measure,
                              const uint64_t *expected)
{
    uint64_t found[SITES] = {0};
    g_autoptr(GArray) sites = site_totals_list(totals, measure);
    for (unsigned i = 0; i < sites->len; i++) {
        struct site site = g_array_index(sites, struct site, i);
        found[site.stack - 1] = site.amount.bytes;
    }
    assert_memory_equal(found, expected, sizeof found);
}

static void sites_agree_with_a_copy_taken_at_every_peak(void **state)
{
    struct scene *scene = *state;
    static const char *const names[SITES] = {"a", "b", "c", "d", "e"};
    for (size_t i = 0; i < SITES; i++)
        assert_int_equal(scene_stack(scene, names[i]), i + 1);

    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct site blocks[ADDRESSES] = {{0}};
    uint64_t live[SITES] = {0};
    uint64_t at_peak[SITES] = {0};
    uint64_t allocated[SITES] = {0};
    for (uint64_t round = 0, heap = 0, peak = 0; round < 20000; round++) {
        int index = g_rand_int_range(random, 1, ADDRESSES);
        struct site *block = &blocks[index];
        if (block->amount.bytes) {
            scene_free(scene, (uint64_t)index);
            live[block->stack] -= block->amount.bytes;
            heap -= block->amount.bytes;
            block->amount.bytes = 0;
            continue;
        }
        block->stack = g_rand_int(random) % SITES;
        block->amount.bytes = 1 + g_rand_int(random) % 1000;
        scene_alloc(scene, (uint64_t)index, block->amount.bytes, names[block->stack]);
        live[block->stack] += block->amount.bytes;
        allocated[block->stack] += block->amount.bytes;
        heap += block->amount.bytes;
        if (heap > peak)
            memcpy(at_peak, live, sizeof live);
        peak = MAX(peak, heap);
    }
    scene_end_process(scene, END_EXIT);

    struct site_totals *totals = site_totals_new(scene_stream(scene), SITES_OF_HEAP);
    scene_play(scene);
    assert_site_bytes(totals, SITE_AT_PEAK, at_peak);
    assert_site_bytes(totals, SITE_LIVE, live);
    assert_site_bytes(totals, SITE_ALLOCATED, allocated);
}

static void a_split_mapping_counts_as_its_pieces(void **state)
{
    struct scene *scene = *state;
    scene_map(scene, 100, 50);
    scene_unmap(scene, 110, 10);
    scene_unmap(scene, 145, 20);
    struct site_totals *totals = site_totals_new(scene_stream(scene), SITES_OF_MAPPINGS);
    scene_play(scene);

    g_autoptr(GArray) sites = site_totals_list(totals, SITE_LIVE);
    assert_int_equal(g_array_index(sites, struct site, 0).amount.bytes, 35);
    assert_int_equal(g_array_index(sites, struct site, 0).amount.blocks, 2);
}

static void stacks_that_begin_alike_are_one_call_site(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, 1, 10, "push;parse;load;first;main");
    scene_alloc(scene, 2, 20, "void std::vector<int>::grow<int>(int);push;parse;load;second;main");
    scene_alloc(scene, 3, 25, "push;print;main");
    struct site_totals *totals = site_totals_new(scene_stream(scene), SITES_OF_HEAP);
    scene_play(scene);

    struct codes *codes = codes_new(stream_owner(scene->stream), scene->trace, scene->symbols);
    struct folding *folding =
        folding_new(stream_owner(scene->stream), codes, &(struct fold_settings){0});
    g_autoptr(GArray) stacks = site_totals_list(totals, SITE_LIVE);
    g_autoptr(GPtrArray) sites = call_sites_from(stacks, BY_BYTES, folding);
    assert_int_equal(sites->len, 2);
    const struct call_site *top = sites->pdata[0];
    assert_int_equal(top->amount.bytes, 30);
    assert_string_equal(top->codes[1]->name, "parse");
}

static void short_names_keep_only_the_path_to_the_function(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"void app::Queue<int>::push<long>(long&&) const", "app::Queue::push"},
        {"std::pair<int, int>* (anonymous namespace)::make<int>(int)", "make"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"bool Key::operator<(Key const&) const", "Key::operator<"},
        {"run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda(int)#1}::operator()"},
        {"name[abi:cxx11](int)", "name"},
        {"<T as core::clone::Clone>::clone", "<T as core::clone::Clone>::clone"},
        {"((", "(("},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = function_short_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void a_function_pattern_matches_whole_words(G_GNUC_UNUSED void **state)
{
    static const char name[] = "app::Queue::push(std::vector<Job>&)";
    assert_true(function_matches(name, name));
    assert_true(function_matches(name, "push"));
    assert_true(function_matches(name, "Queue::push"));
    assert_true(function_matches(name, "*ueu*"));
    assert_false(function_matches(name, "pus"));
    assert_false(function_matches(name, "Job"));
}

static void a_function_pattern_knows_operators_and_return_types(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *function, *pattern;
        bool matches;
    } cases[] = {
        {"A::operator<(A const&) const", "A::operator<", true},
        {"A::operator<(A const&) const", "A::operator<(A const&)", true},
        {"A::operator<<(int)", "A::operator<", false},
        {"std::enable_if<(2)<(9), int>::type small<2>()", "small", true},
        {"std::enable_if<(2)<=((1)<<(4)), int>::type small<2>()", "small", true},
        {"decltype ({parm#1}<{parm#1}) cmp<int>(int)", "cmp", true},
        {"A::operator<=(int)", "operator<", false},
        {"A::operator<<(int)", "A::operator", true},
        {"bool operator< <int>(B<int>, B<int>)", "operator<", true},
        {"S& operator<< <char>(S&, char)", "operator<", false},
        {"S& operator<< <char>(S&, char)", "operator<<", true},
        {"A::operator->()", "operator-", false},
        {"A::operator++()", "operator+", false},
        {"A::operator*()", "A::operator*", true},
        {"A::operator*=(int)", "A::operator*", false},
        {"A::operator+(int)", "A::operator*", false},
        {"A::operator+(int)", "A::oper*", true},
        {"operator new[](unsigned long)", "operator new", false},
        {"operator new[](unsigned long)", "operator new[]", true},
        {"operator new(unsigned long)", "operator new", true},
        {"A::operator Job() const", "Job", false},
        {"A::operator<(int)::Local::run()", "Local::run()", true},
        {"A::operator>(Job)", "Job", false},
        {"B<&A::operator>, Job>::run()", "Job", false},
        {"Job make<int>(int)", "Job", false},
        {"Job make<int>(int)", "Job make<int>", true},
        {"void (*fp<int>(int))(int)", "fp", true},
        {"void (*fp<int>(int))(int)", "fp<int>(int)", true},
        {"void (*fp<int>(int))(Job)", "Job", false},
        {"void (*(*app::B<int>::fp<int>(int))(int))(int)", "B::fp", true},
        {"void (Job::*fp<int>(int))(int)", "fp", true},
        {"void (Job::*fp<int>(int))(int)", "Job", false},
        {"int (&row<int>(int)) [3]", "row", true},
        {"decltype(auto) B<int>::get<int>(int)", "B::get", true},
        {"void (anonymous namespace)::f<int>(int)", "f", true},
        {"void (anonymous namespace)::f<int>(int)", "(anonymous namespace)::f", true},
        {"run(void (*)(Job))", "run", true},
        {"JS:*work /app/main.js:1:2", "work", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (function_matches(cases[i].function, cases[i].pattern) != cases[i].matches)
            fail_msg("'%s' against '%s'", cases[i].pattern, cases[i].function);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(sites_agree_with_a_copy_taken_at_every_peak),
        scene_test(a_split_mapping_counts_as_its_pieces),
        scene_test(stacks_that_begin_alike_are_one_call_site),
        cmocka_unit_test(short_names_keep_only_the_path_to_the_function),
        cmocka_unit_test(a_function_pattern_matches_whole_words),
        cmocka_unit_test(a_function_pattern_knows_operators_and_return_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
