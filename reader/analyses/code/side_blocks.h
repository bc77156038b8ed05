/* Finds where a function that looks like a wrapper may allocate something beside its result. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/code/flow.h"

/* As a `frame`: the use is a tail call that follows the line. */
#define TAIL_CALL_FRAME UINT32_MAX

/* The blocks that one call within a function allocated for one caller. */
struct line_use {
    const struct code *caller, *line;
    uint32_t frame; /* tells the calls of a function without lines apart; else 0 */
    struct flow flow;
};

/* Appends to `lines` those (struct code) whose blocks may not be what their function hands on.
 * `uses` (struct line_use) may have repeats. It is left in another order, without them. */
void find_lines_with_side_blocks(GArray *uses, GPtrArray *lines);
