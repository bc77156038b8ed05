/* Sites merged into a tree of lines, functions or modules: the data of a flame graph. */
#pragma once

#include "reader/analyses/code/folding.h"

enum tree_direction {
    TOP_DOWN,  /* from `main` to what it calls */
    BOTTOM_UP, /* from the code that wanted the memory to its callers */
};

struct tree_shape {
    enum grain grain;
    enum tree_direction direction;
    enum amount_order order;
    unsigned depth; /* the levels that are kept below the root; 0 for all */
};

struct code_node {
    const struct code *code; /* NULL in the root */
    struct amount total;
    struct amount self; /* of the stacks that end here; in the root, those that have no frames */
    struct code_node *parent;
    struct code_node *first_child, *next_sibling; /* largest first */
};

/* Returns the root. The nodes are one array, in which a parent precedes its children, so `node -
 * root` is an id. Free it with g_free(). `sites` holds struct site; `count` may be NULL. */
struct code_node *code_tree_new(const GArray *sites, struct folding *folding,
                                struct tree_shape shape, size_t *count);
