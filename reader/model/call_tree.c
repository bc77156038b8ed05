#include "reader/model/call_tree.h"

#include <glib.h>

enum { FIRST_CAPACITY = 1024 };

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){
        .nodes = g_new0(struct stack_node, FIRST_CAPACITY),
        .count = 1,
        .capacity = FIRST_CAPACITY,
        .slots = g_new0(struct call_tree_slot, FIRST_CAPACITY),
        .slot_mask = FIRST_CAPACITY - 1,
        .indexed = 1,
    };
}

void call_tree_clear(struct call_tree *tree)
{
    g_free(tree->nodes);
    g_free(tree->slots);
}

uint32_t call_tree_append(struct call_tree *tree, uint32_t caller, uint32_t frame)
{
    if (tree->count == tree->capacity) {
        tree->capacity *= 2;
        tree->nodes = g_renew(struct stack_node, tree->nodes, tree->capacity);
    }
    tree->nodes[tree->count] = (struct stack_node){caller, frame};
    return tree->count++;
}

/* The slot that holds `node`, or the empty one where it belongs. */
static inline struct call_tree_slot *find_slot(const struct call_tree *tree, struct stack_node node)
{
    uint64_t key = (uint64_t)node.frame << 32 | node.caller;
    for (size_t at = (key * 0x9e3779b97f4a7c15) >> 32;; at++) {
        struct call_tree_slot *slot = &tree->slots[at & tree->slot_mask];
        if ((slot->node.caller == node.caller && slot->node.frame == node.frame) ||
            slot->stack == NO_STACK)
            return slot;
    }
}

static void index_new_nodes(struct call_tree *tree)
{
    if (tree->count > tree->slot_mask / 2) {
        while (tree->count > tree->slot_mask / 2)
            tree->slot_mask = tree->slot_mask * 2 + 1;
        g_free(tree->slots);
        tree->slots = g_new0(struct call_tree_slot, tree->slot_mask + 1);
        tree->indexed = 1;
    }
    for (; tree->indexed < tree->count; tree->indexed++) {
        struct stack_node node = tree->nodes[tree->indexed];
        *find_slot(tree, node) = (struct call_tree_slot){node, tree->indexed};
    }
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t caller, uint32_t frame)
{
    if (G_UNLIKELY(tree->indexed != tree->count))
        index_new_nodes(tree);
    uint32_t stack = find_slot(tree, (struct stack_node){caller, frame})->stack;
    return stack != NO_STACK ? stack : call_tree_append(tree, caller, frame);
}
