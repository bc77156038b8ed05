/* Units, safe text and JSON. */
#include "tests/unit/unit.h"

#include "reader/base/json.h"
#include "reader/base/text.h"
#include "reader/base/units.h"

static void assert_new_string(char *found, const char *expected)
{
    assert_string_equal(found, expected);
    g_free(found);
}

static void amounts_have_three_digits(G_GNUC_UNUSED void **state)
{
    assert_string_equal(format_bytes(1023).text, "1023 B");
    assert_string_equal(format_bytes(1536).text, "1.50 KiB");
    assert_string_equal(format_bytes(10239).text, "10.0 KiB");
    assert_string_equal(format_bytes((1 << 20) - 1).text, "1.00 MiB");
    assert_string_equal(format_bytes(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(format_duration(999999999).text, "1.00 s");
    assert_string_equal(format_duration(200 * SECOND_NS).text, "3 min 20 s");
    assert_string_equal(format_share(1, 1000).text, "<1%");
    assert_string_equal(format_share(999, 1000).text, ">99%");
}

static void durations_are_read_as_typed(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } good[] = {
        {"10", 10 * SECOND_NS},      {" 1.5 MS ", 1500000},
        {".25s", SECOND_NS / 4},     {"0", 0},
        {"1h30m", 5400 * SECOND_NS}, {"1234567891ns", 1234567891},
    };
    static const char *const bad[] = {"", "s", "-1s", "1e3", "1h30", "5 parsecs", "999999d", "."};
    uint64_t ns;
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        assert_true(duration_from_text(good[i].text, &ns));
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(duration_from_text(bad[i], &ns));
}

static void safe_text_cannot_steer_a_terminal(G_GNUC_UNUSED void **state)
{
    assert_new_string(text_safe("a\033[2J\r\n\x7f"), "a\\x1b[2J\\x0d\\n\\x7f");
    assert_new_string(text_safe("caf\xc3\xa9 \xc2\x9b \xff\xe2\x82"),
                      "caf\xc3\xa9 \\u009b \\xff\\xe2\\x82");
    char reversal[8] = {0};
    g_unichar_to_utf8(0x202e, reversal);
    assert_new_string(text_safe(reversal), "\\u202e");
}

static void text_is_cut_by_columns(G_GNUC_UNUSED void **state)
{
    assert_new_string(text_cut_end("abcdefgh", 8), "abcdefgh");
    assert_new_string(text_cut_end("abcdefgh", 7), "abcd...");
    assert_new_string(text_cut_middle("abcdefgh", 7), "ab...gh");
    assert_new_string(text_cut_end("日本語の名前", 8), "日本...");
}

static void json_is_valid_utf8_for_any_bytes(G_GNUC_UNUSED void **state)
{
    struct output *out = output_new_in_memory();
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_strings(&json, "a", (char *[]){"\"\\\n\033", "\xc3\xa9\xff\xed\xa0\x80", NULL});
    json_signed(&json, "b", INT64_MIN);
    json_address(&json, "c", UINT64_MAX);
    json_close(&json, '}');
    assert_new_string(output_take_text(out),
                      "{\"a\": [\"\\\"\\\\\\n\\u001b\", \"\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\"], "
                      "\"b\": -9223372036854775808, \"c\": \"0xffffffffffffffff\"}");
    output_free(out);
}

static void output_longer_than_the_buffer_stays_in_order(G_GNUC_UNUSED void **state)
{
    g_autofree char *long_text = g_strnfill(OUTPUT_BUFFER_SIZE + 1, 'x');
    g_autofree char *expected = g_strconcat("<", long_text, ">", NULL);
    struct output *out = output_new_in_memory();
    output_char(out, '<');
    output_text(out, long_text);
    output_char(out, '>');
    assert_new_string(output_take_text(out), expected);
    output_free(out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_have_three_digits),
        cmocka_unit_test(durations_are_read_as_typed),
        cmocka_unit_test(safe_text_cannot_steer_a_terminal),
        cmocka_unit_test(text_is_cut_by_columns),
        cmocka_unit_test(json_is_valid_utf8_for_any_bytes),
        cmocka_unit_test(output_longer_than_the_buffer_stays_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
