#include "reader/tracefile/stack_table.h"

enum frame_code { FRAME_AS_LAST, FRAME_AS_BEFORE_LAST, FRAME_FIRST_USE, FRAME_GIVEN };

static uint32_t *callees_of(struct stack_table *table, uint32_t calling_frame)
{
    return table->callees[calling_frame % CALLEE_SLOTS];
}

static void learn_node(struct stack_table *table, uint32_t *callees, uint32_t frame)
{
    if (frame != callees[0]) {
        callees[1] = callees[0];
        callees[0] = frame;
    }
    table->next_frame = MAX(table->next_frame, frame + 1);
    table->count++;
}

static uint64_t code_of(const struct stack_table *table, const uint32_t *callees, uint32_t frame)
{
    if (frame == callees[0])
        return FRAME_AS_LAST;
    if (frame == callees[1])
        return FRAME_AS_BEFORE_LAST;
    return frame == table->next_frame ? FRAME_FIRST_USE : FRAME_GIVEN + (uint64_t)frame;
}

bool stack_table_encode(struct stack_table *table, const struct call_tree *tree,
                        struct chunk *chunk, uint32_t limit)
{
    for (; table->count + 1 < tree->count; limit--) {
        if (!limit)
            return false;
        struct stack_node node = tree->nodes[table->count + 1];
        uint32_t *callees = callees_of(table, tree->nodes[node.caller].frame);
        buffer_add_number(&chunk->sections[SECTION_CALLERS], table->count - node.caller);
        buffer_add_number(&chunk->sections[SECTION_FRAMES], code_of(table, callees, node.frame));
        learn_node(table, callees, node.frame);
    }
    return true;
}

static uint64_t frame_of(const struct stack_table *table, const uint32_t *callees, uint64_t code)
{
    if (code <= FRAME_AS_BEFORE_LAST)
        return callees[code];
    return code == FRAME_FIRST_USE ? table->next_frame : code - FRAME_GIVEN;
}

const char *stack_table_decode(struct stack_table *table, const struct chunk *chunk,
                               struct call_tree *tree, const struct file_ids *ids)
{
    bool overrun = false;
    struct byte_cursor callers = cursor_over(&chunk->sections[SECTION_CALLERS], &overrun);
    struct byte_cursor frames = cursor_over(&chunk->sections[SECTION_FRAMES], &overrun);
    /* Each takes at least a byte. */
    g_array_set_size(table->nodes, table->count + 1 + (guint)cursor_left(&callers));
    struct stored_node *nodes = (struct stored_node *)table->nodes->data;
    while (cursor_left(&callers)) {
        uint64_t distance = take_number(&callers);
        if (distance > table->count)
            return "a stack's caller is not defined";
        uint32_t caller = table->count - (uint32_t)distance;
        uint32_t depth = nodes[caller].depth + 1;
        if (depth > MAX_STACK_DEPTH || table->count >= MAX_STACKS)
            return "a stack is past the limits on depth and number";

        uint32_t *callees = callees_of(table, nodes[caller].frame);
        uint64_t file_frame = frame_of(table, callees, take_number(&frames));
        uint32_t frame;
        if (overrun || !translate_id(ids->frames, file_frame, &frame))
            return "a stack's frame is not defined";

        uint32_t stack =
            call_tree_append(tree, g_array_index(ids->stacks, uint32_t, caller), frame);
        g_array_append_val(ids->stacks, stack);
        learn_node(table, callees, (uint32_t)file_frame);
        nodes[table->count] = (struct stored_node){(uint32_t)file_frame, depth};
    }
    return NULL;
}
