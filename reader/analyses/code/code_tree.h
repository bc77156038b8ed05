/* Folded stacks merged into a tree of lines, functions or modules. It is the one tree behind
 * reports, flame graphs, diffs and the dashboard. */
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

/* Only numbers its nodes, and so is cheap to keep while a trace grows. The root is 0, and a parent
 * precedes its children. */
struct code_tree {
    struct tree_shape shape;
    struct call_tree ids; /* in place of a frame, each node has a key: see code_tree_place() */
    GPtrArray *codes;     /* struct code, by node: the first that was placed there */
    GPtrArray *path;
};

void code_tree_init(struct code_tree *tree, struct tree_shape shape);
void code_tree_clear(struct code_tree *tree);

/* The node at which the stack ends, added if it is new. Codes with one key share a node. `keys`
 * has them by code; with NULL, each code's key is its id. */
uint32_t code_tree_place(struct code_tree *tree, struct folding *folding, uint32_t stack,
                         const uint32_t *keys);

static inline uint32_t code_tree_parent(const struct code_tree *tree, uint32_t node)
{
    return tree->ids.nodes[node].caller;
}

struct code_node {
    const struct code *code; /* NULL in the root */
    uint32_t key;
    uint32_t least_size; /* among the stacks of `total` and `total_before`; 0 if unknown */
    struct amount total;
    struct amount self; /* of the stacks that end here; in the root, those that have no frames */
    struct amount total_before, self_before; /* in a diff */
    struct code_node *parent;
    struct code_node *first_child, *next_sibling; /* largest first */
};

/* What one run adds to a tree. */
struct tree_sites {
    const GArray *sites; /* struct site */
    struct folding *folding;
    const uint32_t *keys;        /* as for code_tree_place() */
    const uint32_t *least_sizes; /* by stack, or NULL */
};

/* Returns the root. The nodes are one array, in which a parent precedes its children, so `node -
 * root` is an id. Free it with g_free(). `before` and `count` may be NULL. */
struct code_node *code_nodes_of_runs(const struct tree_sites *before, struct tree_sites after,
                                     struct tree_shape shape, size_t *count);

static inline struct code_node *code_tree_new(const GArray *sites, struct folding *folding,
                                              struct tree_shape shape, size_t *count)
{
    return code_nodes_of_runs(NULL, (struct tree_sites){.sites = sites, .folding = folding}, shape,
                              count);
}
