/* Why a program ignores LD_PRELOAD. */
#pragma once

#include <stdbool.h>

/* Looks at the file, or at its interpreter if it is a script. Returns a static string that
 * completes "was not traced: ", or NULL if the file shows no cause. */
const char *untraceable_reason(const char *path);

/* Whether the executable's symbols show jemalloc, mimalloc or tcmalloc in it. Each path is read
 * once. */
bool has_linked_allocator(const char *path);
