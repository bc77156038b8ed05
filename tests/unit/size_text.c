#include "ringbuf/format/size_text.h"
#include "tests/unit/unit.h"

static uint64_t parsed(const char *text)
{
    uint64_t bytes = 0;
    assert_true(size_from_text(text, &bytes));
    return bytes;
}

static void sizes_are_read_as_people_type_them(void **state)
{
    (void)state;
    const char *spellings[] = {"64M", "64m", "64MB", "64 MiB", " 64mib\r\n", "65536k", "67108864B"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        assert_int_equal(parsed(spellings[i]), 64 << 20);
    assert_int_equal(parsed("1.5G"), 3ULL << 29);
    assert_int_equal(parsed(".5k"), 512);
    assert_int_equal(parsed("2T"), 2ULL << 40);
    assert_int_equal(parsed("0"), 0);
    assert_int_equal(parsed("18446744073709551615"), UINT64_MAX);
}

static void anything_else_is_refused(void **state)
{
    (void)state;
    const char *bad[] = {"",    "M",    "-1", "1,5G",  "64X", "64MM",      "1.2.3",
                         "1.5", "64iB", ".",  "6 4 M", "1e3", "99999999T", "18446744073709551616"};
    uint64_t bytes;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(size_from_text(bad[i], &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
