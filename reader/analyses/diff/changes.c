#include "reader/analyses/diff/changes.h"

struct builder {
    const struct counterparts *counterparts;
    struct tree_shape shape;
    struct call_tree ids; /* a node's number, from its parent's and its counterpart's */
    GArray *nodes;        /* struct change */
};

static struct change *change_at(const struct builder *builder, uint32_t number)
{
    return &g_array_index(builder->nodes, struct change, number);
}

static void add_stack(struct builder *builder, enum side side, const GPtrArray *path,
                      struct amount amount)
{
    uint32_t number = 0;
    amount_add(&change_at(builder, number)->total[side], amount);
    for (unsigned level = 0; level < path->len; level++) {
        const struct code *code =
            path->pdata[builder->shape.direction == BOTTOM_UP ? level : path->len - 1 - level];
        struct change fresh = {
            .code = counterpart_of(builder->counterparts, side, code),
            .is_guess =
                counterpart_of(builder->counterparts, side, code->at[GRAIN_FUNCTION])->is_guess,
        };
        number = call_tree_child(&builder->ids, number, fresh.code->id);
        if (number == builder->nodes->len)
            g_array_append_val(builder->nodes, fresh);
        amount_add(&change_at(builder, number)->total[side], amount);
    }
    amount_add(&change_at(builder, number)->self[side], amount);
}

struct change *change_tree_new(const struct comparison *comparison, struct tree_shape shape,
                               size_t *count)
{
    struct builder builder = {.counterparts = comparison->counterparts, .shape = shape};
    builder.nodes = g_array_set_size(g_array_new(false, true, sizeof(struct change)), 1);
    call_tree_init(&builder.ids);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct folding *folding = analysis_folding(comparison->counterparts->analyses[side]);
        const GArray *sites = comparison->profiles[side]->main.sites;
        for (unsigned i = 0; i < sites->len; i++) {
            const struct site *site = &g_array_index(sites, struct site, i);
            folded_path(folding, site->stack, shape.grain, path);
            add_stack(&builder, side, path, site->amount);
        }
    }
    for (uint32_t number = builder.nodes->len - 1; number; number--) {
        struct change *node = change_at(&builder, number);
        node->parent = change_at(&builder, builder.ids.nodes[number].caller);
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
    call_tree_clear(&builder.ids);
    *count = builder.nodes->len;
    return (struct change *)g_array_free(builder.nodes, false);
}

static const struct change *follow_most_change(const struct change *node, enum amount_order order)
{
    bool grew = growth_of(node->total, order) > 0;
    for (;;) {
        const struct change *best = NULL;
        int64_t most = 0;
        for (const struct change *child = node->first_child; child; child = child->next_sibling) {
            int64_t growth = growth_of(child->total, order);
            if (grew ? growth > most : growth < most) {
                best = child;
                most = growth;
            }
        }
        if (!best)
            return node;
        node = best;
    }
}

static int compare_growth(const void *left, const void *right, void *order)
{
    int64_t a =
        growth_of(((const struct changed_site *)left)->amounts, *(enum amount_order *)order);
    int64_t b =
        growth_of(((const struct changed_site *)right)->amounts, *(enum amount_order *)order);
    return (a < b) - (a > b);
}

GArray *changed_sites(const struct change *root, size_t count, enum amount_order order,
                      bool whole_stacks)
{
    GArray *sites = g_array_new(false, false, sizeof(struct changed_site));
    for (const struct change *node = root; node < root + count; node++) {
        bool merges_callers = !whole_stacks && node != root;
        const struct amount *amounts = merges_callers ? node->total : node->self;
        if ((merges_callers && node->parent != root) || !growth_of(amounts, order))
            continue;
        struct changed_site site = {{amounts[BEFORE], amounts[AFTER]},
                                    merges_callers ? follow_most_change(node, order) : node};
        g_array_append_val(sites, site);
    }
    g_array_sort_with_data(sites, compare_growth, &order);
    return sites;
}

void changed_site_path(const struct changed_site *site, GPtrArray *path)
{
    g_ptr_array_set_size(path, 0);
    for (const struct change *node = site->outermost; node->code; node = node->parent)
        g_ptr_array_insert(path, 0, (void *)node);
}
