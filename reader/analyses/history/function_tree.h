/* Where each stack lies in a tree of functions, and which line it allocates on. It remembers its
 * answers, so that a live view pays only for the stacks that are new. */
#pragma once

#include "reader/analyses/code/code_tree.h"
#include "reader/analyses/site_table.h"

struct stack_position {
    uint32_t stack;
    uint32_t node;
    const struct code *site; /* the innermost line after folding; NULL without a stack */
};

struct function_tree {
    struct folding *folding;
    unsigned folding_version;
    struct code_tree functions;
    struct site_table positions; /* struct stack_position */
};

struct function_tree *function_tree_new(struct folding *folding);
void function_tree_free(struct function_tree *tree);

/* Forgets every stack if the folding has learnt new wrappers. */
void function_tree_refresh(struct function_tree *tree);

/* The stack's index in `positions`, where it is added if it is new. */
unsigned function_tree_place(struct function_tree *tree, uint32_t stack);
