/* Sizes, counts and times for people. Nothing here depends on the locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SECOND_NS UINT64_C(1000000000)

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. */
struct short_text {
    char text[32];
};

struct short_text format_bytes(uint64_t bytes); /* "512 B", "1.50 KiB", "23.4 MiB" */
struct short_text format_count(uint64_t count); /* "1,234,567" */
struct short_text format_duration(uint64_t ns); /* "850 ns", "1.25 s", "3 min 20 s" */
struct short_text format_share(uint64_t part, uint64_t whole); /* "37%", "<1%" */

/* To three digits, which a share of well under 1% needs. */
struct short_text format_percentage(uint64_t part, uint64_t whole);

/* "" for a count of one, else "s". */
const char *plural(uint64_t count);

/* Reads "10s", "1.5 ms", "2min", "1h30m" or a bare number of seconds. False if `text` is not a
 * duration or does not fit in 63 bits. */
bool duration_from_text(const char *text, uint64_t *ns);
