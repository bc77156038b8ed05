/* Where the boxes of a flame graph go. */
#pragma once

#include "reader/analyses/diff/changes.h"

struct flame_box {
    const struct code *code; /* NULL in the root */
    uint32_t parent;
    struct amount amounts[SIDE_COUNT]; /* BEFORE is only used in a diff */

    /* In the metric's unit. In a diff, each stack is as wide as in the run where it was larger. */
    uint64_t start, width;
    unsigned level; /* 0 in the root */
};

/* A new array of struct flame_box, in which the root is first, and each box is
 * followed by all that are on it. Boxes narrower than the root's width over `finest` are left out,
 * and the widest come first. */
GArray *flame_layout(const struct code_node *root, size_t count, enum amount_order order,
                     unsigned finest);
