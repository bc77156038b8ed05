/* A wrapper's lines are alternatives: one of them runs, and the caller decides the block's fate. So
 * two lines that always run together are in doubt, and so is one whose blocks remain where those of
 * the others are freed. */
#include "reader/analyses/code/side_blocks.h"

#include <string.h>

#include "reader/analyses/code/runtimes.h"
#include "reader/base/containers.h"
#include "reader/base/order.h"

/* All uses of one call. */
struct call {
    const struct code *line;
    uint32_t frame;
    uint64_t rhythm; /* a hash of how many blocks each caller got */
    unsigned callers, callers_with_remains;
    unsigned callers_with_odd_remains; /* for which another call's blocks were all freed */
};

static const struct code *function_of(const struct line_use *use)
{
    return use->line->at[GRAIN_FUNCTION];
}

static int compare_uses(const void *left, const void *right)
{
    const struct line_use *a = left, *b = right;
    int order = larger_first(function_of(a)->id, function_of(b)->id);
    order = order ? order : larger_first(a->caller->id, b->caller->id);
    order = order ? order : larger_first(a->line->id, b->line->id);
    return order ? order : larger_first(a->frame, b->frame);
}

static void join_repeats(GArray *uses)
{
    g_array_sort(uses, compare_uses);
    struct line_use *all = (struct line_use *)uses->data;
    unsigned count = 0;
    for (unsigned i = 0; i < uses->len; i++) {
        if (count && compare_uses(&all[count - 1], &all[i]) == 0)
            flow_join(&all[count - 1].flow, all[i].flow);
        else
            all[count++] = all[i];
    }
    g_array_set_size(uses, count);
}

static struct call *call_of(GArray *calls, const struct line_use *use)
{
    FOR_EACH (struct call, call, calls)
        if (call->line == use->line && call->frame == use->frame)
            return call;
    struct call call = {.line = use->line, .frame = use->frame};
    g_array_append_val(calls, call);
    return &g_array_index(calls, struct call, calls->len - 1);
}

static uint64_t scramble(uint64_t number)
{
    number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return number ^ number >> 32;
}

/* Returns the end of that caller's uses. */
static const struct line_use *add_caller(GArray *calls, const struct line_use *first,
                                         const struct line_use *end)
{
    const struct line_use *after = first;
    bool some_are_freed = false;
    for (;
         after < end && after->caller == first->caller && function_of(after) == function_of(first);
         after++)
        some_are_freed |= !after->flow.remains;
    for (const struct line_use *use = first; use < after; use++) {
        /* What a known allocator keeps, as its pools, is its callers' to answer for. */
        if (code_is_known_allocator(use->caller))
            continue;
        struct call *call = call_of(calls, use);
        call->rhythm += scramble(use->caller->id) * use->flow.blocks;
        call->callers++;
        call->callers_with_remains += use->flow.remains != 0;
        call->callers_with_odd_remains += use->flow.remains && some_are_freed;
    }
    return after;
}

static bool is_in_doubt(const struct call *call, const GArray *calls)
{
    bool others_remain = false, has_companion = false;
    FOR_EACH (const struct call, other, calls) {
        if (other == call)
            continue;
        has_companion |= call->rhythm && other->rhythm == call->rhythm;
        others_remain |= other->callers_with_remains > 0;
    }
    bool remains_alone = calls->len > 1 && call->callers_with_remains &&
                         (!others_remain || call->callers_with_odd_remains > call->callers / 2);
    /* A known name outweighs either sign alone. */
    if (code_is_known_allocator(call->line))
        return has_companion && remains_alone && code_is_line(call->line) &&
               code_is_users(call->line);
    return (has_companion && call->callers > 1) || remains_alone;
}

/* Its `realloc` ends the blocks of its `malloc`, whatever the caller does. */
static bool resizes(const struct code *function)
{
    return strstr(function->short_name, "realloc") || strstr(function->short_name, "Realloc");
}

void find_lines_with_side_blocks(GArray *uses, GPtrArray *lines)
{
    if (!uses->len)
        return;
    join_repeats(uses);
    g_autoptr(GArray) calls = g_array_new(false, true, sizeof(struct call));
    const struct line_use *use = (const struct line_use *)uses->data, *end = use + uses->len;
    while (use < end) {
        const struct code *function = function_of(use);
        g_array_set_size(calls, 0);
        while (use < end && function_of(use) == function)
            use = add_caller(calls, use, end);
        FOR_EACH (const struct call, call, calls)
            if (call->frame != TAIL_CALL_FRAME && !resizes(function) && is_in_doubt(call, calls))
                g_ptr_array_add(lines, (void *)call->line);
    }
}
