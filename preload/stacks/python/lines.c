#include "preload/stacks/python/lines.h"

/* The forms of an entry from 3.11 on. Those below these stay on the same line. */
enum { FORM_ONE_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG = 14, FORM_NO_LINE = 15 };

enum { STARTS_ENTRY = 0x80, CONTINUES_NUMBER = 0x40, NUMBER_BITS = 6, NO_LINE_IN_3_10 = -128 };

/* Pairs of bytes: how many bytes of code, and the step from the line before. */
static struct python_line line_in_pairs(const uint8_t *table, size_t size, uint32_t line,
                                        int32_t instruction)
{
    uint64_t end = 0;
    for (uint32_t at = 0; at + 2 <= size; at += 2) {
        int step = (int8_t)table[at + 1]; /* NOLINT(bugprone-signed-char-misuse,cert-str34-c) */
        line += step == NO_LINE_IN_3_10 ? 0 : (uint32_t)step;
        end += table[at];
        if (2 * (uint64_t)instruction < end)
            return (struct python_line){step == NO_LINE_IN_3_10 ? 0 : line, at + 2};
    }
    return (struct python_line){0, (uint32_t)size};
}

/* The lowest bits come first, and the lowest of all is the sign. */
static uint32_t signed_number(const uint8_t *at, const uint8_t *end)
{
    uint32_t number = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += NUMBER_BITS) {
        number |= (uint32_t)(*at % CONTINUES_NUMBER) << shift;
        if (!(*at++ & CONTINUES_NUMBER))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* An entry's first byte is the only one with its top bit set. Below that it has the entry's form
 * in four bits, and how many instructions it covers, less one, in three. */
static struct python_line line_in_entries(const uint8_t *table, size_t size, uint32_t line,
                                          int32_t instruction)
{
    const uint8_t *table_end = table + size;
    uint64_t end = 0;
    for (const uint8_t *at = table; at < table_end;) {
        unsigned form = *at >> 3 & 0xf;
        end += (*at++ & 7) + 1;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_number(at, table_end);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        while (at < table_end && !(*at & STARTS_ENTRY))
            at++;
        if ((uint64_t)instruction < end)
            return (struct python_line){form == FORM_NO_LINE ? 0 : line, (uint32_t)(at - table)};
    }
    return (struct python_line){0, (uint32_t)size};
}

struct python_line python_line_of(unsigned minor_version, const uint8_t *table, size_t size,
                                  int32_t first_line, int32_t instruction)
{
    if (instruction < 0)
        return (struct python_line){(uint32_t)first_line, 0};
    return minor_version == 10 ? line_in_pairs(table, size, (uint32_t)first_line, instruction)
                               : line_in_entries(table, size, (uint32_t)first_line, instruction);
}
