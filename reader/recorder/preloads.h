/* What to preload into a program: libtrace.so, companion libraries, and another allocator. */
#pragma once

#include <glib.h>

/* Returns `environment` with LD_PRELOAD set for `program`, which is looked for in PATH; or frees it
 * and returns NULL. `allocator` is NULL, the name of a known one, or a library's path. */
char **preloads_add(char **environment, const char *program, const char *allocator, GError **error);
