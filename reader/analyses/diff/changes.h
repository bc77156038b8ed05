/* Two profiles of one metric, merged into a tree in which each node has both amounts. */
#pragma once

#include "reader/analyses/code/code_tree.h"
#include "reader/analyses/diff/counterparts.h"

struct comparison {
    const struct profile *profiles[SIDE_COUNT];
    struct counterparts *counterparts;
};

/* Returns the root, as code_tree_new() does. The shape's grain is a line or a function. */
struct code_node *change_tree_new(const struct comparison *comparison, struct tree_shape shape,
                                  size_t *count);

/* Negative where it shrank. */
static inline int64_t growth_of(const struct amount amounts[SIDE_COUNT], enum amount_order order)
{
    return (int64_t)(amount_weight(amounts[AFTER], order) - amount_weight(amounts[BEFORE], order));
}

static inline int64_t node_growth(const struct code_node *node, enum amount_order order)
{
    return growth_of((struct amount[]){node->total_before, node->total}, order);
}

/* Each takes any node of that tree but the root. */
const struct counterpart *node_counterpart(const struct comparison *comparison,
                                           const struct code_node *node);
bool node_function_is_guess(const struct comparison *comparison, const struct code_node *node);

/* A row of a diff. */
struct changed_site {
    struct amount amounts[SIDE_COUNT];
    uint32_t least_size; /* for profile_error() */
    /* Its stack runs from the root's child to this node; for a line or function, along the callers
     * that changed most in the same direction. The root itself stands for no stack. */
    const struct code_node *outermost;
};

/* A new array of struct changed_site, from the most growth to the most shrinking, out of a
 * BOTTOM_UP tree. Sites that did not change by `order` are left out. */
GArray *changed_sites(const struct code_node *root, size_t count, enum amount_order order,
                      bool whole_stacks);

/* Sets `path` to the site's nodes (struct code_node), innermost first. */
void changed_site_path(const struct changed_site *site, GPtrArray *path);
