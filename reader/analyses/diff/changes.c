#include "reader/analyses/diff/changes.h"

static struct tree_sites run_of(const struct comparison *comparison, enum side side)
{
    const GPtrArray *by_code = comparison->counterparts->by_code[side];
    uint32_t *keys = g_new0(uint32_t, by_code->len);
    for (unsigned id = 0; id < by_code->len; id++)
        if (by_code->pdata[id])
            keys[id] = ((const struct counterpart *)by_code->pdata[id])->id;
    return (struct tree_sites){comparison->profiles[side]->main.sites,
                               analysis_folding(comparison->counterparts->analyses[side]), keys,
                               comparison->profiles[side]->least_sizes};
}

struct code_node *change_tree_new(const struct comparison *comparison, struct tree_shape shape,
                                  size_t *count)
{
    struct tree_sites before = run_of(comparison, BEFORE);
    struct tree_sites after = run_of(comparison, AFTER);
    shape.depth = 0;
    struct code_node *root = code_nodes_of_runs(&before, after, shape, count);
    g_free((void *)before.keys);
    g_free((void *)after.keys);
    return root;
}

const struct counterpart *node_counterpart(const struct comparison *comparison,
                                           const struct code_node *node)
{
    return comparison->counterparts->all->pdata[node->key];
}

bool node_function_is_guess(const struct comparison *comparison, const struct code_node *node)
{
    const struct counterpart *counterpart = node_counterpart(comparison, node);
    enum side side = counterpart->codes[AFTER] ? AFTER : BEFORE;
    const struct code *function = counterpart->codes[side]->at[GRAIN_FUNCTION];
    return counterpart_of(comparison->counterparts, side, function)->is_guess;
}

static const struct code_node *follow_most_change(const struct code_node *node,
                                                  enum amount_order order)
{
    bool grew = node_growth(node, order) > 0;
    for (;;) {
        const struct code_node *best = NULL;
        int64_t most = 0;
        for (const struct code_node *child = node->first_child; child;
             child = child->next_sibling) {
            int64_t growth = node_growth(child, order);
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

GArray *changed_sites(const struct code_node *root, size_t count, enum amount_order order,
                      bool whole_stacks)
{
    GArray *sites = g_array_new(false, false, sizeof(struct changed_site));
    for (const struct code_node *node = root; node < root + count; node++) {
        bool merges_callers = !whole_stacks && node != root;
        struct changed_site site = {{node->self_before, node->self}, node->least_size, node};
        if (merges_callers && node->parent != root)
            continue;
        if (merges_callers)
            site = (struct changed_site){{node->total_before, node->total},
                                         node->least_size,
                                         follow_most_change(node, order)};
        if (growth_of(site.amounts, order))
            g_array_append_val(sites, site);
    }
    g_array_sort_with_data(sites, compare_growth, &order);
    return sites;
}

void changed_site_path(const struct changed_site *site, GPtrArray *path)
{
    g_ptr_array_set_size(path, 0);
    for (const struct code_node *node = site->outermost; node->code; node = node->parent)
        g_ptr_array_insert(path, 0, (void *)node);
}
