#include <link.h>
#include <sys/stat.h>

#include "reader/symbols/demangle.h"
#include "reader/symbols/module_reader.h"
#include "reader/symbols/ranges.h"
#include "reader/symbols/short_name.h"
#include "reader/symbols/symbols.h"
#include "tests/unit/unit.h"

static void assert_readable(const char *name, const char *expected)
{
    g_autofree char *readable = readable_name(name);
    assert_string_equal(readable, expected);
}

static void names_are_those_of_the_source(void **state)
{
    (void)state;
    assert_readable("fopen@@GLIBC_2.2.5", "fopen");
    assert_readable("grow.constprop.0.isra.0", "grow");
    assert_readable("grow.cold", "grow");
    assert_readable("__GI__IO_doallocbuf", "_IO_doallocbuf");
    assert_readable("main.partition", "main.partition");
    assert_readable("_ZN4shop4Cart3addEi.part.0", "shop::Cart::add(int)");
    assert_readable("_ZN4shop4cart3add17h0123456789abcdefE.llvm.42", "shop::cart::add");
    assert_readable("_RNvNtCs1234_4shop4cart3add", "shop::cart::add");
    assert_readable("_Znot_mangled", "_Znot_mangled");
    assert_readable("i", "i");
    assert_readable("__grid_MOD_build_mesh.constprop.0", "grid::build_mesh");
    assert_readable("__CHECK_MOD_COUNT", "__CHECK_MOD_COUNT");
}

static void shortened_names_are_whole(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"void Store<Mesh>::add<long>(long&&) const", "Store::add", "Store<Mesh>::add<long>"},
        {"TLS init function for x", "TLS init function for x", "TLS init function for x"},
        {"X std::operator+<char, std::char_traits<char> >(X&&)", "std::operator+",
         "std::operator+<char>"},
        {"Log& operator<< <int>(Log&, int)", "operator<<", "operator<< <int>"},
        {"bool operator< <int>(A<int>, A<int>)", "operator<", "operator< <int>"},
        {"run<&A::operator<(A)>(int)", "run", "run<&A::operator<(A)>"},
        {"decltype ({parm#1}.f()) call<A>(A)", "call", "call<A>"},
        {"S<std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > >::f()",
         "S::f", "S<std::string>::f"},
        {"alloc::grow::<u8>", "alloc::grow", "alloc::grow<u8>"},
        {"alloc::slice::<impl [T]>::to_vec", "alloc::slice::<impl [T]>::to_vec",
         "alloc::slice::<impl [T]>::to_vec"},
        {"S<int>::f() or void S<long>::f() or [others]", "S::f or [others]",
         "S<int>::f or S<long>::f or [others]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = function_short_name(cases[i][0]);
        g_autofree char *label = function_label(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        assert_string_equal(label, cases[i][2]);
    }
    g_autofree char *one = function_label("S<Table<a_long_name_of_a_key, a_long_value, 1> >::f()");
    g_autofree char *two = function_label("S<Table<a_long_name_of_a_key, a_long_value, 2> >::f()");
    assert_true(g_pattern_match_simple("S<Table...#*>::f", one));
    assert_string_not_equal(one, two);
}

static void long_names_are_demangled(void **state)
{
    (void)state;
    g_autofree char *pointers = g_strnfill(8000, 'P');
    g_autofree char *stars = g_strnfill(1000, '*');
    g_autofree char *name = g_strdup_printf("_Z1f%.1000si%.1000si", pointers, pointers);
    g_autofree char *expected = g_strdup_printf("f(int%s, int%s)", stars, stars);
    assert_readable(name, expected);

    g_autofree char *too_deep = g_strdup_printf("_Z1f%si", pointers);
    assert_readable(too_deep, too_deep);
}

static void overlapping_ranges_are_found_as_by_a_scan(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) ranges = ranges_new();
    struct range added[100];
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++) {
        added[i].start = g_rand_int_range(random, 1, 1000);
        added[i].end = added[i].start + g_rand_int_range(random, 1, i % 10 ? 8 : 80);
        ranges_add(ranges, added[i].start, added[i].end, i);
    }
    ranges_sort(ranges);

    for (uint64_t address = 0; address < 1100; address++) {
        int expected = -1;
        for (int i = 0; i < (int)G_N_ELEMENTS(added); i++)
            if (added[i].start <= address && address < added[i].end &&
                (expected < 0 || added[i].start >= added[expected].start))
                expected = i;
        const struct range *found = ranges_find(ranges, address);
        assert_int_equal(found ? (int)found->value : -1, expected);
    }
}

static int set_up(void **state)
{
    *state = trace_new();
    return 0;
}

static int tear_down(void **state)
{
    trace_free(*state);
    return 0;
}

/* The frame at the first instruction of one of this program's functions. */
static uint32_t entry_frame(struct trace *trace, int (*function)(void **))
{
    struct stat status;
    assert_int_equal(stat("/proc/self/exe", &status), 0);
    struct module module = {
        .path = "/proc/self/exe",
        .file_size = status.st_size,
        .file_mtime_ns = status.st_mtim.tv_sec * UINT64_C(1000000000) + status.st_mtim.tv_nsec,
    };
    return trace_intern_frame(trace, FRAME_EXACT, trace_intern_module(trace, &module),
                              (uintptr_t)function - _r_debug.r_map->l_addr);
}

static void prefetching_alone_names_frames(void **state)
{
    struct trace *trace = *state;
    struct symbols *symbols = symbols_new(trace, NULL);
    const struct frame *frame = trace_frame(trace, entry_frame(trace, set_up));
    for (int tries = 0; !frame->symbol && tries < 60000; tries++) {
        symbols_prefetch(symbols);
        g_usleep(1000);
    }

    /* What is still being looked up is dropped, and the answers outlive their finder. */
    entry_frame(trace, tear_down);
    symbols_prefetch(symbols);
    symbols_free(symbols);
    assert_non_null(frame->symbol);
    assert_string_equal(frame->symbol->locations[frame->symbol->count - 1].function, "set_up");
    assert_int_equal(frame->symbol->function_offset, frame->offset);
}

static const char *name_of(struct trace *trace, uint32_t frame, const char *const *folders)
{
    struct symbols *symbols = symbols_new(trace, folders);
    const struct symbol *symbol = symbols_of(symbols, frame);
    symbols_free(symbols);
    return symbol->locations[symbol->count - 1].function;
}

static void saved_symbols_change_only_for_better_ones(void **state)
{
    struct trace *trace = *state;
    const char *folders[] = {"/dev/null", NULL};

    uint32_t unnamed = entry_frame(trace, set_up);
    trace_frame(trace, unnamed)->symbol = symbol_new(1);
    assert_null(name_of(trace, unnamed, NULL));
    assert_string_equal(name_of(trace, unnamed, folders), "set_up");

    struct module gone = {.path = "/no/such/module", .build_id = "0123"};
    uint32_t named = trace_intern_frame(trace, FRAME_RETURN, trace_intern_module(trace, &gone), 9);
    trace_frame(trace, named)->symbol = symbol_new(1);
    trace_frame(trace, named)->symbol->locations[0].function = "saved";
    assert_string_equal(name_of(trace, named, folders), "saved");
}

static void a_marker_has_one_empty_location_and_no_hint(void **state)
{
    struct trace *trace = *state;
    struct symbols *symbols = symbols_new(trace, NULL);
    const struct symbol *symbol =
        symbols_of(symbols, trace_intern_frame(trace, FRAME_CUT, NO_ID, 0));
    assert_int_equal(symbol->count, 1);
    assert_null(symbol->locations[0].function);
    assert_null(symbols_hint(symbols));
    symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_those_of_the_source),
        cmocka_unit_test(shortened_names_are_whole),
        cmocka_unit_test(long_names_are_demangled),
        cmocka_unit_test(overlapping_ranges_are_found_as_by_a_scan),
        cmocka_unit_test_setup_teardown(prefetching_alone_names_frames, set_up, tear_down),
        cmocka_unit_test_setup_teardown(saved_symbols_change_only_for_better_ones, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_marker_has_one_empty_location_and_no_hint, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
