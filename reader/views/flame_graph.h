/* A call tree as a self-contained SVG. Without scripts it has labels and tooltips; with them, zoom
 * and search too. */
#pragma once

#include "reader/analyses/diff/changes.h"
#include "reader/base/output.h"

/* Strings are raw text. */
struct flame_captions {
    const char *title;
    const char *summary;
    const char *caveat; /* or NULL */
};

/* Takes a tree as code_tree_new() returns it, or with `is_diff` as change_tree_new() does. */
void print_flame_graph(struct output *out, const struct flame_captions *captions,
                       const struct metric *metric, const struct code_node *root, size_t count,
                       bool is_diff);
