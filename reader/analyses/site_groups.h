/* A profile's sites, folded and merged into the rows of a table. */
#pragma once

#include "reader/analyses/code/code_tree.h"
#include "reader/analyses/profile.h"

/* The first three merge by the code that wanted the memory, at that grain. */
enum merging {
    MERGE_LINE = GRAIN_LINE,
    MERGE_FUNCTION = GRAIN_FUNCTION,
    MERGE_MODULE = GRAIN_MODULE,
    MERGE_STACK, /* only stacks that read the same */
};

struct site_group {
    const struct code *code; /* the innermost after folding; NULL for blocks without a stack */
    const struct code *via;  /* the wrapper that all of its sites called, or NULL */
    struct amount amount;
    uint64_t details[MOST_DETAILS];
    GArray *sites; /* struct site: for code_tree_new(), to show who called it */
};

/* A new array of struct site_group, largest first, which must not outlast the profile. `sites` is
 * one of the profile's lists. */
GPtrArray *site_groups_new(const struct metric *metric, const GArray *sites,
                           struct folding *folding, enum merging merging);
