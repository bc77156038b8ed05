/* The plan by which libtrace.so patches the allocator in an executable. */
#pragma once

#include "reader/patch/pools.h"
#include "reader/symbols/elf_file.h"

/* The bytes of the plan's file. `path` is where the program has `executable`. If the verdict is a
 * refusal, `*error` has the reason. `pools` may be NULL. */
GByteArray *plan_make(const struct elf_file *executable, const char *path, GArray *pools,
                      GError **error);
