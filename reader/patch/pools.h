/* The functions of a pool, which the user has to name. */
#pragma once

#include "reader/base/error.h"
#include "ringbuf/format/patches.h"

struct pool_function {
    char *name;
    struct patch_shape shape;
    bool was_found;
};

/* Parses ALLOCATE[:N],FREE[:N][,RESIZE[:N]] and appends its struct pool_function to `*pools`, which
 * starts as NULL. */
bool pools_parse(GArray **pools, const char *text, GError **error);

/* Fails if one of them was not found. `pools` may be NULL. `where` completes "there is no function
 * NAME in ". */
bool pools_check_found(const GArray *pools, const char *where, GError **error);
