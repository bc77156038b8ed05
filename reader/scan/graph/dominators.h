/* For each reachable block, the nearest block or holder that every way to it passes through. */
#pragma once

#include "reader/scan/graph/graph.h"

/* Each holder is a set of pointers from outside the heap. The first `peer_count` are equals, and
 * what two of them reach belongs to neither. Each later one gets only what none before it reaches.
 */
struct holder_roots {
    const struct targets *holders;
    uint32_t count, peer_count;
};

/* Nodes are numbered so that each comes after its dominator. Node 0 stands above all holders. */
struct dominator_tree {
    uint32_t node_count;
    uint32_t *items; /* by node: a block, or the number of blocks plus a holder's */
    uint32_t *dominators;
};

void dominator_tree_init(struct dominator_tree *tree, const struct heap_graph *graph,
                         const struct holder_roots *roots);
void dominator_tree_clear(struct dominator_tree *tree);
