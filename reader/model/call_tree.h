/* Every distinct stack of a trace, as a node of one tree. A stack's id is its innermost node, and
 * is larger than its caller's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The root: the stack with no frames. */
enum { NO_STACK = 0 };

struct stack_node {
    uint32_t caller; /* the stack without its innermost frame */
    uint32_t frame;
};

struct call_tree_slot {
    struct stack_node node;
    uint32_t stack; /* NO_STACK in an empty slot */
};

/* Its own hash table, since this is looked up several times for each allocation. */
struct call_tree {
    struct stack_node *nodes;
    uint32_t count, capacity;
    uint32_t largest_caller; /* a larger one has no child to look for */
    struct call_tree_slot *slots;
    size_t slot_mask, slots_used;
    uint32_t indexed; /* the nodes before this one are in `slots`, if they need to be */
};

void call_tree_init(struct call_tree *tree);
void call_tree_clear(struct call_tree *tree);

/* The stack in which `caller` calls `frame`, added if it is new. A tree that is only used
 * to number pairs may be given any `caller`. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t caller, uint32_t frame);

/* Adds a node that is known to be new, which is faster. */
uint32_t call_tree_append(struct call_tree *tree, uint32_t caller, uint32_t frame);
