#include "reader/analyses/code/code_tree.h"

#include "reader/base/containers.h"

void code_tree_init(struct code_tree *tree, struct tree_shape shape)
{
    *tree = (struct code_tree){shape, .codes = g_ptr_array_new(), .path = g_ptr_array_new()};
    call_tree_init(&tree->ids);
    g_ptr_array_add(tree->codes, NULL);
}

void code_tree_clear(struct code_tree *tree)
{
    call_tree_clear(&tree->ids);
    g_ptr_array_unref(tree->codes);
    g_ptr_array_unref(tree->path);
}

uint32_t code_tree_place(struct code_tree *tree, struct folding *folding, uint32_t stack,
                         const uint32_t *keys)
{
    struct tree_shape shape = tree->shape;
    GPtrArray *path = tree->path;
    folded_path(folding, stack, shape.grain, path);
    unsigned depth = shape.depth ? MIN(shape.depth, path->len) : path->len;
    uint32_t node = 0;
    for (unsigned level = 0; level < depth; level++) {
        struct code *code =
            path->pdata[shape.direction == BOTTOM_UP ? level : path->len - 1 - level];
        node = call_tree_child(&tree->ids, node, keys ? keys[code->id] : code->id);
        if (node == tree->codes->len)
            g_ptr_array_add(tree->codes, code);
    }
    g_assert(tree->codes->len == tree->ids.count); /* new nodes are numbered in turn */
    return node;
}

static void add_run(struct code_tree *tree, GArray *nodes, const struct tree_sites *run,
                    bool is_before)
{
    FOR_EACH (const struct site, site, run->sites) {
        uint32_t id = code_tree_place(tree, run->folding, site->stack, run->keys);
        struct code_node *node = array_slot(nodes, struct code_node, id);
        amount_add(is_before ? &node->self_before : &node->self, site->amount);
        if (run->least_sizes)
            node->least_size = lesser_size(node->least_size, run->least_sizes[site->stack]);
    }
}

/* From the leaves up, so that a node is whole before it is added to its parent. */
static void sum_up(const struct code_tree *tree, struct code_node *root)
{
    for (uint32_t id = tree->ids.count; id-- > 0;) {
        struct code_node *node = &root[id];
        amount_add(&node->total, node->self);
        amount_add(&node->total_before, node->self_before);
        if (!id)
            break;
        node->code = tree->codes->pdata[id];
        node->key = tree->ids.nodes[id].frame;
        node->parent = &root[code_tree_parent(tree, id)];
        amount_add(&node->parent->total, node->total);
        amount_add(&node->parent->total_before, node->total_before);
        node->parent->least_size = lesser_size(node->parent->least_size, node->least_size);
    }
}

static int compare_nodes(const void *left, const void *right, void *order)
{
    return amount_compare((*(struct code_node *const *)left)->total,
                          (*(struct code_node *const *)right)->total, *(enum amount_order *)order);
}

static void link_children(struct code_node *root, unsigned count, enum amount_order order)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_sized_new(count);
    for (unsigned id = 1; id < count; id++)
        g_ptr_array_add(ranked, &root[id]);
    g_ptr_array_sort_with_data(ranked, compare_nodes, &order);
    for (unsigned i = ranked->len; i-- > 0;) {
        struct code_node *node = ranked->pdata[i];
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
}

struct code_node *code_nodes_of_runs(const struct tree_sites *before, struct tree_sites after,
                                     struct tree_shape shape, size_t *count)
{
    struct code_tree tree;
    code_tree_init(&tree, shape);
    GArray *nodes = g_array_set_size(g_array_new(false, true, sizeof(struct code_node)), 1);
    /* First, so that code which both runs have goes by its present name. */
    add_run(&tree, nodes, &after, false);
    if (before)
        add_run(&tree, nodes, before, true);
    struct code_node *root = (struct code_node *)g_array_free(nodes, false);
    sum_up(&tree, root);
    link_children(root, tree.ids.count, shape.order);
    if (count)
        *count = tree.ids.count;
    code_tree_clear(&tree);
    return root;
}
