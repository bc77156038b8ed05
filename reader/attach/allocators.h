/* The allocators of a running process: which functions to patch, and which code may hold a lock. */
#pragma once

#include "reader/attach/stacks.h"
#include "reader/patch/annex.h"

struct allocator {
    struct address_range range; /* of its module */
    struct patchable code;
    /* Its first DIRECT_COUNT sites are the process's malloc and so on, and get hooks of their own.
     */
    bool is_direct;
    struct address_range inner_frees; /* see struct attach_request */
};

struct allocators {
    GArray *all;          /* struct allocator */
    GArray *locking_code; /* struct address_range */
    GPtrArray *modules;   /* which the former point into */
};

/* Fails if any cannot be patched. Nothing in the process may be patched yet. `pools` may be NULL.
 */
bool allocators_find(struct allocators *allocators, const struct target *target, GArray *pools,
                     GError **error);
void allocators_clear(struct allocators *allocators);
