/* Finds the blocks that no root leads to, and tells those that were lost themselves from those that
 * only lost ones point to. Of a cycle that nothing else points to, one block counts as lost itself:
 * one of the kind that the program made first. */
#pragma once

#include "reader/scan/graph/blocks.h"
#include "reader/scan/graph/graph.h"

struct loss {
    uint64_t direct_blocks, indirect_blocks;
    uint64_t kept_bytes; /* of the indirect blocks behind its direct ones; each counts once */
};

/* Returns a loss for each kind of block, which the caller frees. */
struct loss *find_losses(const struct block_list *blocks, const struct heap_graph *graph,
                         struct targets roots);
