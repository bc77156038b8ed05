/* The call tree's nodes, as two columns of a chunk. */
#pragma once

#include "reader/tracefile/chunk.h"
#include "reader/tracefile/file_ids.h"

enum { CALLEE_SLOTS = 1 << 16 };

struct stored_node {
    uint32_t frame; /* the file's id */
    uint32_t depth;
};

/* What both sides know of the nodes so far. Starts as zeros. */
struct stack_table {
    uint32_t count;                    /* without the root */
    uint32_t next_frame;               /* one more than the largest frame id so far */
    uint32_t callees[CALLEE_SLOTS][2]; /* the last two frames called from a frame */

    GArray *nodes; /* only when reading: struct stored_node, starting as zeros */
};

/* Adds up to `limit` of the nodes that are new in `tree`. False if more are left. */
bool stack_table_encode(struct stack_table *table, const struct call_tree *tree,
                        struct chunk *chunk, uint32_t limit);

/* Adds the chunk's nodes to `tree` and `ids`. Returns NULL, or what is wrong. */
const char *stack_table_decode(struct stack_table *table, const struct chunk *chunk,
                               struct call_tree *tree, const struct file_ids *ids);
