#include "reader/analyses/code/code_tree.h"

struct builder {
    struct call_tree ids; /* a node's number, from its parent's and its code's */
    GArray *nodes;        /* struct code_node */
};

static struct code_node *node_at(const struct builder *builder, uint32_t number)
{
    return &g_array_index(builder->nodes, struct code_node, number);
}

static void add_path(struct builder *builder, const GPtrArray *path, struct tree_shape shape,
                     struct amount amount)
{
    uint32_t number = 0;
    amount_add(&node_at(builder, number)->total, amount);
    unsigned depth = shape.depth ? MIN(shape.depth, path->len) : path->len;
    for (unsigned level = 0; level < depth; level++) {
        const struct code *code =
            path->pdata[shape.direction == BOTTOM_UP ? level : path->len - 1 - level];
        number = call_tree_child(&builder->ids, number, code->id);
        if (number == builder->nodes->len)
            g_array_append_vals(builder->nodes, &(struct code_node){.code = code}, 1);
        amount_add(&node_at(builder, number)->total, amount);
    }
    amount_add(&node_at(builder, number)->self, amount);
}

static int compare_nodes(const void *left, const void *right, void *order)
{
    return amount_compare((*(struct code_node *const *)left)->total,
                          (*(struct code_node *const *)right)->total, *(enum amount_order *)order);
}

static void link_nodes(const struct builder *builder, enum amount_order order)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_sized_new(builder->nodes->len);
    for (uint32_t number = 1; number < builder->nodes->len; number++) {
        node_at(builder, number)->parent = node_at(builder, builder->ids.nodes[number].caller);
        g_ptr_array_add(ranked, node_at(builder, number));
    }
    g_ptr_array_sort_with_data(ranked, compare_nodes, &order);
    for (unsigned i = ranked->len; i-- > 0;) {
        struct code_node *node = ranked->pdata[i];
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
}

struct code_node *code_tree_new(const GArray *sites, struct folding *folding,
                                struct tree_shape shape, size_t *count)
{
    struct builder builder = {.nodes = g_array_new(false, true, sizeof(struct code_node))};
    call_tree_init(&builder.ids);
    g_array_set_size(builder.nodes, 1);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (unsigned i = 0; i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        folded_path(folding, site->stack, shape.grain, path);
        add_path(&builder, path, shape, site->amount);
    }
    link_nodes(&builder, shape.order);
    call_tree_clear(&builder.ids);
    if (count)
        *count = builder.nodes->len;
    return (struct code_node *)g_array_free(builder.nodes, false);
}
