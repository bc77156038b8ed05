/* Where each stack lies in a tree of functions, and which line it allocates on. It remembers its
 * answers, so that a live view pays only for the stacks that are new. */
#pragma once

#include "reader/analyses/code/folding.h"
#include "reader/analyses/site_table.h"

struct function_node {
    uint32_t parent;         /* a smaller index; the root, at 0, is its own */
    const struct code *code; /* NULL in the root */
};

struct stack_position {
    uint32_t stack;
    uint32_t node;
    const struct code *site; /* the innermost line after folding; NULL without a stack */
};

struct function_tree {
    struct folding *folding;
    unsigned folding_version;
    GArray *nodes;               /* struct function_node */
    struct site_table positions; /* struct stack_position */

    GHashTable *children;
    GPtrArray *path;
    GArray *last_nodes; /* uint32_t: those of the stack before, outermost first */
};

struct function_tree *function_tree_new(struct folding *folding);
void function_tree_free(struct function_tree *tree);

/* Forgets every stack if the folding has learnt new wrappers. */
void function_tree_refresh(struct function_tree *tree);

/* The stack's index in `positions`, where it is added if it is new. */
unsigned function_tree_place(struct function_tree *tree, uint32_t stack);
