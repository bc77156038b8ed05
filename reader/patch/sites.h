/* Which of a module's functions are an allocator's, and what each does. */
#pragma once

#include "reader/patch/functions.h"
#include "reader/patch/pools.h"

struct patch_site {
    const struct function *function;
    struct patch_shape shape;
};

bool has_malloc(const struct functions *functions);
bool has_sanitizer(const struct functions *functions);

/* Whether it has jemalloc, mimalloc or tcmalloc, under any of their names. */
bool has_known_allocator(const struct functions *functions);

/* Whether a function of such a module is part of that allocator, as far as its name tells. */
bool is_allocators_name(const char *name);

/* An array of struct patch_site, one for each address, with the standard functions first. It may be
 * empty. Marks those of `pools` that it finds. NULL if calls would get past the patches. */
GArray *patch_sites_find(const struct functions *functions, GArray *pools, GError **error);

/* Fails if the executable has an allocator of which no function can be found. */
bool check_allocator_has_names(const struct functions *functions, const struct elf_file *executable,
                               GError **error);
