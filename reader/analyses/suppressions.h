/* LeakSanitizer's suppression files: lines of `leak:PATTERN`, and comments that start with `#`. */
#pragma once

#include "reader/symbols/places.h"

struct suppressions *suppressions_new(void);

/* Adds a file's rules. It may be UTF-8 or UTF-16, with any kind of line end. */
bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error);

unsigned suppressions_count(const struct suppressions *suppressions);
const char *suppressions_pattern(const struct suppressions *suppressions, unsigned rule);

/* The first rule that matches the function, source file or module of one of the frame's places; or
 * NO_ID. A pattern matches any part of the text; `*` is a wildcard, and `^` and `$` anchor it. */
uint32_t suppressions_match(const struct suppressions *suppressions, struct place_walk frame);
