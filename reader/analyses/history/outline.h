/* Profiles and a history, cut down to a size that a page can hold whatever the trace: the tree of
 * functions, the call sites and the stacks that matter most. Nothing is dropped. What is too small
 * for an entry of its own is summed into one for the rest, so every amount is exact. */
#pragma once

#include "reader/analyses/code/code_tree.h"
#include "reader/analyses/history/dated_sites.h"
#include "reader/analyses/history/history.h"
#include "reader/analyses/history/pruning.h"
#include "reader/analyses/profile.h"

enum { MOST_OUTLINED_PROFILES = 16 };

struct outline_entry {
    uint32_t parent; /* of a branch, a branch; of a stack, a site */
    const struct code
        *code; /* NULL for the root, a leaf, the rest, and for blocks without a stack */
    bool is_rest;
    bool is_leaf;   /* a branch that is no function, but what its parent allocates at one site */
    uint32_t site;  /* of a leaf */
    uint32_t stack; /* only in `stacks` */
    uint32_t least_size; /* for profile_error() */
    struct amount amounts[MOST_OUTLINED_PROFILES];
    struct activity activity; /* `alive` leaves out the stacks that a profile sets apart */
    uint64_t **details;       /* of a site: by profile, each NULL or its metric's; or NULL */
    GArray *dates;            /* struct dated_amount, with a profile's index for a key; or NULL */
};

/* Each array holds struct outline_entry. */
struct outline {
    GArray *branches; /* the root first, parents before children; amounts leave out the children */
    GArray *sites;
    GArray *stacks; /* some of those that the sites are made of */
};

/* Remembers where each stack lies, so that a live view pays only for the stacks that are new. */
struct outliner *outliner_new(struct folding *folding, const struct pruning *pruning /* or NULL */);
void outliner_free(struct outliner *outliner);

/* `profiles` holds struct profile. Its limits are halved so many times. */
struct outline *outline_new(struct outliner *outliner, const struct history *history,
                            const GPtrArray *profiles, unsigned halvings);
void outline_free(struct outline *outline);
