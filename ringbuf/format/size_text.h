/* Setting values as people type them. Nothing here uses the locale or the heap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads "64M", "64 MiB", "1.5g" or "4096"; units are powers of 1024. False if `text` is not a
 * size or does not fit. */
bool size_from_text(const char *text, uint64_t *bytes);

/* Whether `text` is the lower-case `word`, whatever its case and the blanks around it. */
bool text_is_word(const char *text, const char *word);
