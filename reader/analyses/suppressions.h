/* LeakSanitizer's suppression files: lines of `leak:PATTERN`, and comments that start with `#`. */
#pragma once

#include "reader/stream/stream.h"
#include "reader/symbols/places.h"

/* Adds a file's patterns, for g_free(). It may be UTF-8 or UTF-16, with any kind of line end. */
bool suppressions_load(GPtrArray *suppressions, const char *path, GError **error);

/* "file.c:12", or else "module+0x1a2b". A rule that is just that, between ^ and $, matches the one
 * place; LeakSanitizer has no such rules. The caller frees it. */
char *suppression_place(const struct place *place);

/* Applies the rules to one stream's stacks. Call before the first event. The stream owns it. */
struct suppressor *suppressor_new(const GPtrArray *suppressions, struct stream *stream,
                                  struct symbols *symbols);

/* The first rule that matches the allocator's function that was called, or else a function, source
 * file or module in the stack; or NO_ID. A pattern matches any part of the text; `*` is a wildcard,
 * and `^` and `$` anchor it. */
uint32_t suppressor_rule(struct suppressor *suppressor, uint32_t stack);

/* Whether a rule matches the path, and so all that the module allocates. */
bool suppressions_cover_module(const GPtrArray *suppressions, const char *path);
