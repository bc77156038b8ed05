#include "reader/analyses/history/function_tree.h"

static void start_empty(struct function_tree *tree)
{
    tree->folding_version = folding_version(tree->folding);
    code_tree_init(&tree->functions,
                   (struct tree_shape){.grain = GRAIN_FUNCTION, .direction = TOP_DOWN});
    site_table_init(&tree->positions, sizeof(struct stack_position));
}

static void forget_stacks(struct function_tree *tree)
{
    code_tree_clear(&tree->functions);
    site_table_clear(&tree->positions);
}

struct function_tree *function_tree_new(struct folding *folding)
{
    struct function_tree *tree = g_new(struct function_tree, 1);
    *tree = (struct function_tree){.folding = folding};
    start_empty(tree);
    return tree;
}

void function_tree_free(struct function_tree *tree)
{
    forget_stacks(tree);
    g_free(tree);
}

void function_tree_refresh(struct function_tree *tree)
{
    if (tree->folding_version == folding_version(tree->folding))
        return;
    forget_stacks(tree);
    start_empty(tree);
}

unsigned function_tree_place(struct function_tree *tree, uint32_t stack)
{
    struct stack_position *position = site_table_find(&tree->positions, stack);
    if (!position) {
        struct code_walk lines = folded_walk(tree->folding, stack, NULL);
        position = site_table_add(&tree->positions, stack);
        *position = (struct stack_position){
            stack, code_tree_place(&tree->functions, tree->folding, stack, NULL),
            next_code(&lines)};
    }
    return (unsigned)(position - (struct stack_position *)site_table_at(&tree->positions, 0));
}
