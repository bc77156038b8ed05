#include "reader/analyses/history/function_tree.h"

static void start_empty(struct function_tree *tree)
{
    tree->folding_version = folding_version(tree->folding);
    call_tree_init(&tree->nodes);
    site_table_init(&tree->positions, sizeof(struct stack_position));
}

static void forget_stacks(struct function_tree *tree)
{
    call_tree_clear(&tree->nodes);
    site_table_clear(&tree->positions);
}

struct function_tree *function_tree_new(struct folding *folding)
{
    struct function_tree *tree = g_new(struct function_tree, 1);
    *tree = (struct function_tree){.folding = folding, .path = g_ptr_array_new()};
    start_empty(tree);
    return tree;
}

void function_tree_free(struct function_tree *tree)
{
    forget_stacks(tree);
    g_ptr_array_unref(tree->path);
    g_free(tree);
}

void function_tree_refresh(struct function_tree *tree)
{
    if (tree->folding_version == folding_version(tree->folding))
        return;
    forget_stacks(tree);
    start_empty(tree);
}

static uint32_t node_of_path(struct function_tree *tree)
{
    uint32_t node = 0;
    for (unsigned i = tree->path->len; i-- > 0;) {
        const struct code *line = tree->path->pdata[i];
        node = call_tree_child(&tree->nodes, node, line->at[GRAIN_FUNCTION]->id);
    }
    return node;
}

unsigned function_tree_place(struct function_tree *tree, uint32_t stack)
{
    struct stack_position *position = site_table_find(&tree->positions, stack);
    if (!position) {
        folded_path(tree->folding, stack, GRAIN_LINE, tree->path);
        position = site_table_add(&tree->positions, stack);
        *position = (struct stack_position){stack, node_of_path(tree),
                                            tree->path->len ? tree->path->pdata[0] : NULL};
    }
    return (unsigned)(position - (struct stack_position *)site_table_at(&tree->positions, 0));
}
