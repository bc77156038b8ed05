/* What each holder keeps alive, as a small tree: the dominator tree, with the blocks of one stack
 * merged. A list or a tree of like nodes becomes one link. */
#pragma once

#include "reader/model/findings.h"
#include "reader/scan/graph/blocks.h"
#include "reader/scan/graph/dominators.h"

enum { MOST_SHARERS_NAMED = 3 };

struct kind_count {
    uint32_t kind;
    uint32_t count;
};

/* Blocks of one stack, which those of the link above keep alive. */
struct link {
    struct link *parent, *first_child, *next_sibling;
    uint32_t stack;
    unsigned depth;    /* 0 for the top of a holding, which has no blocks */
    GPtrArray *counts; /* struct kind_count; a kind may come several times */
};

/* What one holder alone keeps, or several share. */
struct holding {
    uint32_t holders[MOST_SHARERS_NAMED];
    unsigned holder_count;
    bool has_more_holders;
    struct link top;
};

/* An array of struct holding, which it owns. None is empty. */
GPtrArray *find_holdings(const struct block_list *blocks, const struct heap_graph *graph,
                         const struct holder_roots *roots);
