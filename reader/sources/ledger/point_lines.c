#include "reader/sources/ledger/point_lines.h"

#include "reader/base/containers.h"

static void add_line(GArray *lines, uint32_t stack, struct amount amount)
{
    struct heap_line line = {.stack = stack, .flags = LEDGER_LACKS_SIZE, .amount = amount};
    g_array_append_val(lines, line);
}

/* NULL if there is none. */
static const struct ring_census *census_before(const struct ledger_copy *copy, uint64_t time_ns)
{
    const struct ring_census *latest = NULL;
    FOR_EACH_POINTER (const struct ring_census, census, copy->censuses)
        if (census->time_ns <= time_ns && (!latest || census->time_ns > latest->time_ns))
            latest = census;
    return latest;
}

static struct amount scaled(struct amount amount, uint64_t part, uint64_t whole)
{
    if (part >= whole)
        return amount;
    uint64_t blocks = (uint64_t)((unsigned __int128)amount.blocks * part / whole);
    return (struct amount){(uint64_t)((unsigned __int128)amount.bytes * part / whole),
                           MAX(blocks, 1)};
}

/* None can be larger than one that the point names, nor all together than `room`. */
static void add_small_stacks(GArray *lines, const struct ledger_choice *choice,
                             const struct ring_history_point *point, uint64_t room)
{
    const struct ring_census *census = census_before(&choice->copy, point->time_ns);
    if (!census || point->stack_count < RING_HISTORY_STACKS)
        return;
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    uint64_t most = UINT64_MAX, sum = 0;
    for (uint32_t i = 0; i < point->stack_count; i++) {
        g_hash_table_add(named, GUINT_TO_POINTER(point->stacks[i].stack));
        most = MIN(most, point->stacks[i].bytes);
    }
    guint first = lines->len;
    for (uint32_t i = 0; i < census->stack_count; i++) {
        struct ring_history_stack stack = census->stacks[i];
        if (g_hash_table_contains(named, GUINT_TO_POINTER(stack.stack)))
            continue;
        struct amount amount =
            scaled((struct amount){stack.bytes, stack.blocks}, most, stack.bytes);
        add_line(lines, code_map_stored_stack(choice->code, stack.stack), amount);
        sum += amount.bytes;
    }
    for (guint i = first; i < lines->len; i++) {
        struct amount *amount = &g_array_index(lines, struct heap_line, i).amount;
        *amount = scaled(*amount, room, sum);
    }
}

GArray *ledger_lines_at_point(const struct ledger_choice *choice,
                              const struct ring_history_point *point, uint64_t bytes)
{
    GArray *lines = heap_lines_new();
    for (uint32_t i = 0; i < point->stack_count; i++) {
        struct ring_history_stack stack = point->stacks[i];
        add_line(lines, code_map_stored_stack(choice->code, stack.stack),
                 (struct amount){stack.bytes, stack.blocks});
    }
    struct amount named = heap_lines_sum(lines);
    if (point->bytes > named.bytes)
        add_small_stacks(lines, choice, point, point->bytes - named.bytes);
    named = heap_lines_sum(lines);
    if (bytes > named.bytes)
        add_line(lines, NO_STACK,
                 (struct amount){bytes - named.bytes,
                                 point->blocks > named.blocks ? point->blocks - named.blocks : 1});
    heap_lines_settle(lines);
    return lines;
}
