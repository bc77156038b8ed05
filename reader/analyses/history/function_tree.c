#include "reader/analyses/history/function_tree.h"

static void start_empty(struct function_tree *tree)
{
    tree->folding_version = folding_version(tree->folding);
    g_array_set_size(tree->nodes, 1);
    g_array_set_size(tree->last_nodes, 0);
    g_hash_table_remove_all(tree->children);
    site_table_init(&tree->positions, sizeof(struct stack_position));
}

static unsigned hash_pair(const void *pair)
{
    return (unsigned)(GPOINTER_TO_SIZE(pair) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

struct function_tree *function_tree_new(struct folding *folding)
{
    struct function_tree *tree = g_new(struct function_tree, 1);
    *tree = (struct function_tree){
        .folding = folding,
        .nodes = g_array_new(false, true, sizeof(struct function_node)),
        .children = g_hash_table_new(hash_pair, NULL),
        .path = g_ptr_array_new(),
        .last_nodes = g_array_new(false, false, sizeof(uint32_t)),
    };
    start_empty(tree);
    return tree;
}

void function_tree_free(struct function_tree *tree)
{
    site_table_clear(&tree->positions);
    g_array_unref(tree->nodes);
    g_hash_table_unref(tree->children);
    g_ptr_array_unref(tree->path);
    g_array_unref(tree->last_nodes);
    g_free(tree);
}

void function_tree_refresh(struct function_tree *tree)
{
    if (tree->folding_version == folding_version(tree->folding))
        return;
    site_table_clear(&tree->positions);
    start_empty(tree);
}

static uint32_t child_of(struct function_tree *tree, uint32_t parent, const struct code *function)
{
    void *pair = GSIZE_TO_POINTER((uint64_t)parent << 32 | function->id);
    uint32_t child = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, pair));
    if (!child) {
        child = tree->nodes->len;
        g_array_append_vals(tree->nodes, &(struct function_node){parent, function}, 1);
        g_hash_table_insert(tree->children, pair, GUINT_TO_POINTER(child));
    }
    return child;
}

/* Stacks that follow each other mostly begin alike, which saves most of the look-ups. */
static uint32_t node_of_path(struct function_tree *tree)
{
    GArray *last = tree->last_nodes;
    uint32_t node = 0;
    for (unsigned depth = 0; depth < tree->path->len; depth++) {
        const struct code *line = tree->path->pdata[tree->path->len - 1 - depth];
        const struct code *function = line->at[GRAIN_FUNCTION];
        uint32_t guess = depth < last->len ? g_array_index(last, uint32_t, depth) : 0;
        if (guess && g_array_index(tree->nodes, struct function_node, guess).code == function) {
            node = guess;
            continue;
        }
        node = child_of(tree, node, function);
        g_array_set_size(last, depth);
        g_array_append_val(last, node);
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
