/* Strings without the C library, whose functions a program or a sanitizer may have replaced. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A string that is built in a fixed buffer, and always ends with a NUL. */
struct text {
    char *bytes;
    size_t capacity, length;
    bool overflowed;
};

struct text text_in(char *buffer, size_t capacity);
void text_add(struct text *text, const char *string);
void text_add_number(struct text *text, uint64_t number, unsigned base);

/* What follows `prefix` in `string`, or NULL if it does not start so. */
const char *text_after(const char *string, const char *prefix);

bool text_equals(const char *a, const char *b);
bool text_ends_with(const char *string, const char *ending);
bool text_contains(const char *string, const char *part);

/* The decimal number after any blanks, or 0. */
uint64_t text_to_number(const char *string);
