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

/* Each takes a tree as its builder returns it. */
void print_flame_graph(struct output *out, const struct flame_captions *captions,
                       const struct metric *metric, const struct code_node *root, size_t count);
void print_flame_graph_of_changes(struct output *out, const struct flame_captions *captions,
                                  const struct metric *metric, const struct change *root,
                                  size_t count);
