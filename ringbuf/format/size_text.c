#include "ringbuf/format/size_text.h"

enum { FRACTION_SCALE_LIMIT = 1000000 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static const char *skip_blanks(const char *text)
{
    while (*text == ' ' || (*text >= '\t' && *text <= '\r'))
        text++;
    return text;
}

bool text_is_word(const char *text, const char *word)
{
    for (text = skip_blanks(text); *word; text++, word++)
        if (lower(*text) != *word)
            return false;
    return !*skip_blanks(text);
}

/* The unit's power of two, or -1. */
static int unit_shift(const char *unit)
{
    static const char prefixes[] = "kmgt";
    if (!*unit || text_is_word(unit, "b") || text_is_word(unit, "bytes"))
        return 0;
    for (int i = 0; prefixes[i]; i++) {
        const char *rest = unit + 1;
        if (lower(*unit) == prefixes[i] &&
            (text_is_word(rest, "") || text_is_word(rest, "b") || text_is_word(rest, "ib")))
            return 10 * (i + 1);
    }
    return -1;
}

bool size_from_text(const char *text, uint64_t *bytes)
{
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t scale = 1;

    text = skip_blanks(text);
    if (!is_digit(text[0]) && !(text[0] == '.' && is_digit(text[1])))
        return false;
    for (; is_digit(*text); text++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, *text - '0', &whole))
            return false;
    if (*text == '.') {
        for (text++; is_digit(*text); text++) {
            if (scale < FRACTION_SCALE_LIMIT) {
                fraction = fraction * 10 + (uint64_t)(*text - '0');
                scale *= 10;
            }
        }
    }

    int shift = unit_shift(skip_blanks(text));
    if (shift < 0 || (shift == 0 && fraction) || whole > UINT64_MAX >> shift)
        return false;
    *bytes = (whole << shift) + (fraction << shift) / scale;
    return true;
}
