#include "reader/base/units.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

G_GNUC_PRINTF(1, 2) static struct short_text short_text(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

/* Three significant digits, in the largest of `units` that leaves at least 1. */
static struct short_text scaled(uint64_t amount, unsigned step, const char *const *units)
{
    if (amount < step)
        return short_text("%" PRIu64 " %s", amount, units[0]);
    double value = (double)amount;
    /* The halves keep rounding from giving "1024 KiB" or a fourth digit. */
    for (; value >= step - 0.5 && units[1]; units++)
        value /= step;
    int decimals = (value < 9.995) + (value < 99.95);
    return short_text("%.*f %s", decimals, value, units[0]);
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};
    return scaled(bytes, 1024, units);
}

struct short_text format_count(uint64_t count)
{
    struct short_text digits = short_text("%" PRIu64, count);
    struct short_text grouped = {{0}};
    size_t length = strlen(digits.text);
    char *end = grouped.text;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits.text[i];
    }
    return grouped;
}

struct short_text format_duration(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    if (ns < MINUTE_NS)
        return scaled(ns, 1000, units);
    if (ns < HOUR_NS)
        return short_text("%" PRIu64 " min %" PRIu64 " s", ns / MINUTE_NS,
                          ns % MINUTE_NS / SECOND_NS);
    if (ns < DAY_NS)
        return short_text("%" PRIu64 " h %" PRIu64 " min", ns / HOUR_NS, ns % HOUR_NS / MINUTE_NS);
    return short_text("%" PRIu64 " d %" PRIu64 " h", ns / DAY_NS, ns % DAY_NS / HOUR_NS);
}

struct short_text format_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 1)
        return short_text("<1%%");
    if (part < whole && percent > 99)
        return short_text(">99%%");
    return short_text("%.0f%%", percent);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The nanoseconds in the unit that the `length` letters at `name` spell, or 0. */
static uint64_t time_unit(const char *name, size_t length)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"ns", 1},        {"us", 1000},       {"ms", 1000000}, {"s", SECOND_NS}, {"sec", SECOND_NS},
        {"m", MINUTE_NS}, {"min", MINUTE_NS}, {"h", HOUR_NS},  {"d", DAY_NS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strlen(units[i].name) == length && !g_ascii_strncasecmp(units[i].name, name, length))
            return units[i].ns;
    return 0;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Reads digits with an optional point, and no sign or exponent. Returns their end, or NULL. */
static const char *read_decimal(const char *text, long double *value)
{
    long double divisor = 1;
    bool after_point = false;
    bool any_digit = false;
    for (*value = 0; g_ascii_isdigit(*text) || (*text == '.' && !after_point); text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        *value = *value * 10 + (*text - '0');
        divisor *= after_point ? 10 : 1;
        any_digit = true;
    }
    *value /= divisor;
    return any_digit ? text : NULL;
}

bool duration_from_text(const char *text, uint64_t *ns)
{
    long double sum = 0;
    bool first = true;
    for (text = skip_blanks(text); first || *text; first = false) {
        long double number;
        text = read_decimal(text, &number);
        if (!text)
            return false;
        text = skip_blanks(text);
        size_t letters = 0;
        while (g_ascii_isalpha(text[letters]))
            letters++;
        /* Only a number that stands alone may leave out its unit. */
        uint64_t unit = first && !*text ? SECOND_NS : time_unit(text, letters);
        if (!unit)
            return false;
        sum += number * unit;
        text = skip_blanks(text + letters);
    }
    if (!(sum < (long double)INT64_MAX))
        return false;
    *ns = (uint64_t)(sum + 0.5L);
    return true;
}

struct short_text format_percentage(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 0.01)
        return short_text("<0.01%%");
    return short_text("%.*f%%", (percent < 9.995) + (percent < 99.95), percent);
}
