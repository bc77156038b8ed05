#include "reader/analyses/diff/call_graph.h"

struct builder {
    GArray *edges;
    struct call_tree callers, ids; /* number the distinct callers, and the distinct edges */
};

static uint32_t number_of(const struct code *code)
{
    return code ? code->id + 1 : 0;
}

static void add_edge(struct builder *builder, struct call_edge edge)
{
    uint32_t caller =
        call_tree_child(&builder->callers, number_of(edge.caller), (uint32_t)edge.call_offset);
    uint32_t index = call_tree_child(&builder->ids, caller, number_of(edge.callee)) - 1;
    if (index == builder->edges->len) {
        g_array_append_val(builder->edges, edge);
        return;
    }
    struct call_edge *known = &g_array_index(builder->edges, struct call_edge, index);
    amount_add(&known->allocated, edge.allocated);
    size_range_widen(&known->sizes, edge.sizes);
}

/* Makes the stack's innermost line the caller of `edge`, and adds that. */
static void add_call_from(struct builder *builder, struct analysis *analysis, uint32_t stack,
                          struct call_edge edge)
{
    if (stack != NO_STACK) {
        uint32_t frame = trace_stack(analysis->trace, stack).frame;
        edge.caller = codes_of_frame(analysis->codes, frame)[0];
        uint64_t start = symbols_of(analysis->symbols, frame)->function_offset;
        if (start && !code_is_line(edge.caller))
            edge.call_offset = trace_frame(analysis->trace, frame)->offset - start;
    }
    add_edge(builder, edge);
}

GArray *call_graph_of(struct analysis *analysis)
{
    struct builder builder = {.edges = g_array_new(false, false, sizeof(struct call_edge))};
    call_tree_init(&builder.callers);
    call_tree_init(&builder.ids);
    uint32_t count = analysis->trace->stacks.count;
    g_autofree struct size_range *own_sizes = g_new0(struct size_range, count);
    for (unsigned i = 0; i < site_totals_count(analysis->totals); i++)
        own_sizes[site_totals_at(analysis->totals, i, SITE_ALLOCATED).stack] =
            site_totals_sizes_at(analysis->totals, i);
    g_autofree struct call_edge *through = g_new0(struct call_edge, count);

    /* Callees have larger ids, so a stack has all of its sums when its turn comes. */
    for (uint32_t stack = count - 1; stack != NO_STACK; stack--) {
        struct stack_node node = trace_stack(analysis->trace, stack);
        struct call_edge own = {
            .allocated = site_totals_of(analysis->totals, stack, SITE_ALLOCATED),
            .sizes = own_sizes[stack],
        };
        if (own.sizes.after_most)
            add_call_from(&builder, analysis, stack, own);

        struct call_edge edge = through[stack];
        amount_add(&edge.allocated, own.allocated);
        size_range_widen(&edge.sizes, own.sizes);
        const struct code *const *line = codes_of_frame(analysis->codes, node.frame);
        for (; line[1]; line++)
            add_edge(&builder, (struct call_edge){line[1], line[0], 0, edge.allocated, edge.sizes});
        edge.callee = *line;
        add_call_from(&builder, analysis, node.caller, edge);
        amount_add(&through[node.caller].allocated, edge.allocated);
        size_range_widen(&through[node.caller].sizes, edge.sizes);
    }
    call_tree_clear(&builder.callers);
    call_tree_clear(&builder.ids);
    return builder.edges;
}
