/* Finds the blocks that no root leads to, and tells those that were lost themselves from those that
 * only lost ones point to. Of a cycle that nothing else points to, one block counts as lost itself:
 * one of the kind that the program made first. */
#pragma once

#include "reader/scan/graph/blocks.h"
#include "reader/scan/graph/graph.h"

/* The lost blocks of one kind: the direct ones, or those that go with direct ones of one kind. */
struct loss {
    uint32_t kind, leaders_kind;
    bool is_indirect;
    uint64_t blocks;
    uint64_t kept_bytes; /* of the indirect blocks behind direct ones; each counts once */
};

/* A new array of struct loss, in which each of direct blocks is followed by those that go with it.
 */
GArray *find_losses(const struct block_list *blocks, const struct heap_graph *graph,
                    struct targets roots);
