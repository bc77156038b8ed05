#include "preload/system/text.h"

struct text text_in(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (struct text){.bytes = buffer, .capacity = capacity};
}

void text_add(struct text *text, const char *string)
{
    for (; *string && text->length + 1 < text->capacity; string++)
        text->bytes[text->length++] = *string;
    text->bytes[text->length] = '\0';
    text->overflowed |= *string != '\0';
}

void text_add_number(struct text *text, uint64_t number, unsigned base)
{
    char digits[24];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    do {
        *--first = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    text_add(text, first);
}

const char *text_after(const char *string, const char *prefix)
{
    for (; *prefix; string++, prefix++)
        if (*string != *prefix)
            return NULL;
    return string;
}

bool text_equals(const char *a, const char *b)
{
    const char *rest = text_after(a, b);
    return rest && !*rest;
}

bool text_ends_with(const char *string, const char *ending)
{
    for (; *string; string++)
        if (text_equals(string, ending))
            return true;
    return !*ending;
}

bool text_contains(const char *string, const char *part)
{
    for (; *string; string++)
        if (text_after(string, part))
            return true;
    return false;
}

uint64_t text_to_number(const char *string)
{
    uint64_t number = 0;
    while (*string == ' ' || *string == '\t')
        string++;
    for (; *string >= '0' && *string <= '9'; string++)
        number = number * 10 + (uint64_t)(*string - '0');
    return number;
}
