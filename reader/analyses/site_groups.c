#include "reader/analyses/site_groups.h"

#include "reader/base/containers.h"

static void free_group(void *data)
{
    struct site_group *group = data;
    g_array_unref(group->sites);
    g_free(group);
}

static int compare_groups(const void *left, const void *right, void *metric)
{
    const struct site_group *a = *(struct site_group *const *)left;
    const struct site_group *b = *(struct site_group *const *)right;
    return metric_compare(metric, (struct site){NO_STACK, a->amount, a->details},
                          (struct site){NO_STACK, b->amount, b->details});
}

/* The same number for walks that have the same lines. */
static uint32_t number_callers(struct call_tree *numbers, uint32_t number, struct code_walk walk)
{
    for (const struct code *code; (code = next_code(&walk));)
        number = call_tree_child(numbers, number, code->id);
    return number;
}

GPtrArray *site_groups_new(const struct metric *metric, const GArray *sites,
                           struct folding *folding, enum merging merging)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) by_number = g_hash_table_new(NULL, NULL);
    struct call_tree numbers;
    call_tree_init(&numbers);
    FOR_EACH (const struct site, site, sites) {
        const struct code *via;
        struct code_walk walk = folded_walk(folding, site->stack, &via);
        const struct code *code = next_code(&walk);
        if (code && merging != MERGE_STACK)
            code = code->at[merging];
        uint32_t number = code ? call_tree_child(&numbers, 0, code->id) : 0;
        if (merging == MERGE_STACK)
            number = number_callers(&numbers, number, walk);

        struct site_group *group = g_hash_table_lookup(by_number, GUINT_TO_POINTER(number));
        if (!group) {
            group = g_new(struct site_group, 1);
            *group = (struct site_group){
                .code = code, .via = via, .sites = g_array_new(false, false, sizeof *site)};
            g_hash_table_insert(by_number, GUINT_TO_POINTER(number), group);
            g_ptr_array_add(groups, group);
        }
        if (group->via && !(via && g_str_equal(via->short_name, group->via->short_name)))
            group->via = NULL;
        amount_add(&group->amount, site->amount);
        details_add(metric, group->details, site->details);
        g_array_append_vals(group->sites, site, 1);
    }
    call_tree_clear(&numbers);
    g_ptr_array_sort_with_data(groups, compare_groups, (void *)metric);
    return groups;
}
