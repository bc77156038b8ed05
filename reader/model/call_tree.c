#include "reader/model/call_tree.h"

#include <glib.h>
#include <stdbool.h>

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
    tree->largest_caller = MAX(tree->largest_caller, caller);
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

/* A new path is a run of nodes that each follow their caller, and needs no slots. */
static bool follows_its_caller(const struct call_tree *tree, uint32_t stack)
{
    return tree->nodes[stack].caller == stack - 1;
}

static void grow_index(struct call_tree *tree)
{
    struct call_tree_slot *old = tree->slots;
    size_t old_count = tree->slot_mask + 1;
    tree->slots = g_new0(struct call_tree_slot, 2 * old_count);
    tree->slot_mask = 2 * old_count - 1;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].stack != NO_STACK)
            *find_slot(tree, old[i].node) = old[i];
    g_free(old);
}

static void index_new_nodes(struct call_tree *tree)
{
    for (; tree->indexed < tree->count; tree->indexed++) {
        if (follows_its_caller(tree, tree->indexed))
            continue;
        if (++tree->slots_used > tree->slot_mask / 2)
            grow_index(tree);
        struct stack_node node = tree->nodes[tree->indexed];
        *find_slot(tree, node) = (struct call_tree_slot){node, tree->indexed};
    }
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t caller, uint32_t frame)
{
    uint32_t next = caller + 1;
    if (caller > tree->largest_caller)
        return call_tree_append(tree, caller, frame);
    if (next < tree->count && follows_its_caller(tree, next) && tree->nodes[next].frame == frame)
        return next;

    if (G_UNLIKELY(tree->indexed != tree->count))
        index_new_nodes(tree);
    uint32_t stack = find_slot(tree, (struct stack_node){caller, frame})->stack;
    return stack != NO_STACK ? stack : call_tree_append(tree, caller, frame);
}
