/* A wrapper's callers choose the size: there are several, and they get different sizes. So a
 * constructor, whose blocks are all alike, is not one. But a helper that copies its argument looks
 * the same, and to fold it would hide its leak. So there must also be evidence that it hands its
 * blocks on: their fate, or else its name, if its declaration or its callers' code agrees. Fate
 * alone is no evidence, since the blocks of a cache that is emptied at the end have the same.
 *
 * One that is judged by fate must be thin: it allocates from few places, and only through other
 * thin functions. Whatever thin function a wrapper calls to allocate is a wrapper too. */
#include "reader/analyses/code/wrappers.h"

#include <string.h>

#include "reader/analyses/code/runtimes.h"
#include "reader/analyses/code/side_blocks.h"
#include "reader/base/containers.h"

enum { MOST_CALL_SITES = 6, MOST_LAYERS = 8 };
enum { SEVERAL_CALLERS = 3, MANY_CALLERS = 5, CALLERS_ALL_OVER = 16 };

/* How a function took part in allocations. Lines have entries too, for `counted` and
 * `is_exception`. */
struct usage {
    struct size_range sizes;
    uint32_t fixed_size; /* 1 more than the size that some call of it always gets, or 0 */
    bool has_two_fixed_sizes;
    unsigned call_sites, callers;
    unsigned callers_unlike_whole; /* those that get only a part of its range of sizes */
    unsigned callers_outlived, callers_with_remains; /* as in struct flow */
    float least_share, most_share;                   /* of one caller's blocks, that remain */
    bool picks_a_size; /* one of its calls gets the same size, whoever the caller */
    bool counted, thin, wrapper, is_exception;
};

/* Numbers pairs of ids from 1, and keeps a flow for each. */
struct pairs {
    struct call_tree ids;
    GArray *flows; /* struct flow, by number */
};

/* What was allocated through one frame's call. */
struct frame_flows {
    struct flow direct; /* with no frame beneath it */
    uint32_t pairs[2];  /* the first that it is the caller in */
    bool has_more_pairs;
};

struct graph {
    struct codes *codes;
    GArray *usages;     /* struct usage, by code */
    struct pairs calls; /* of functions */
    struct pairs frames;
    struct frame_flows *by_frame;
};

static void pairs_init(struct pairs *pairs)
{
    call_tree_init(&pairs->ids);
    pairs->flows = g_array_new(false, true, sizeof(struct flow));
}

static void pairs_clear(struct pairs *pairs)
{
    call_tree_clear(&pairs->ids);
    g_array_unref(pairs->flows);
}

static struct flow *pair_flow(const struct pairs *pairs, uint32_t number)
{
    return array_slot(pairs->flows, struct flow, number);
}

static uint32_t pairs_add(struct pairs *pairs, uint32_t caller, uint32_t callee, struct flow flow)
{
    uint32_t number = call_tree_child(&pairs->ids, caller, callee);
    flow_join(pair_flow(pairs, number), flow);
    return number;
}

static struct usage *usage_of(const struct graph *graph, uint32_t code)
{
    return array_slot(graph->usages, struct usage, code);
}

static bool is_fixed(struct size_range sizes)
{
    return sizes.after_most - sizes.least <= 1;
}

static void add_call(struct graph *graph, const struct code *caller, const struct code *callee,
                     struct flow flow)
{
    struct size_range sizes = flow.sizes;
    uint32_t from = caller->at[GRAIN_FUNCTION]->id;
    uint32_t to = callee->at[GRAIN_FUNCTION]->id;
    pairs_add(&graph->calls, from, to, flow);
    struct usage *usage = usage_of(graph, to);
    size_range_widen(&usage->sizes, sizes);
    if (is_fixed(sizes)) {
        usage->has_two_fixed_sizes |= usage->fixed_size && usage->fixed_size != sizes.after_most;
        usage->fixed_size = sizes.after_most;
    }
}

static void count_call_sites(struct graph *graph, const struct code *const *lines)
{
    for (; *lines; lines++) {
        bool known = code_is_line(*lines) && usage_of(graph, (*lines)->id)->counted;
        usage_of(graph, (*lines)->id)->counted = true;
        usage_of(graph, (*lines)->at[GRAIN_FUNCTION]->id)->call_sites += !known;
    }
}

/* The call tree can have millions of nodes, but few distinct pairs of frames. */
static void pair_frames(struct pairs *frames, const struct trace *trace, struct flow *flows)
{
    g_autofree uint32_t *last_pairs = g_new0(uint32_t, trace->frames->len); /* by the inner frame */
    for (uint32_t stack = trace->stacks.count - 1; stack != NO_STACK; stack--) {
        struct stack_node node = trace_stack(trace, stack);
        if (!flows[stack].sizes.after_most || node.caller == NO_STACK)
            continue;
        flow_join(&flows[node.caller], flows[stack]);
        uint32_t caller = trace_stack(trace, node.caller).frame;
        uint32_t *last = &last_pairs[node.frame];
        if (*last && frames->ids.nodes[*last].caller == caller)
            flow_join(pair_flow(frames, *last), flows[stack]);
        else
            *last = pairs_add(frames, caller, node.frame, flows[stack]);
    }
}

/* How a frame took part in allocations. */
struct frame_usage {
    struct size_range sizes;
    unsigned callers;
};

static void judge_frames(struct graph *graph, const struct frame_usage *frames, uint32_t count)
{
    for (uint32_t frame = 0; frame < count; frame++) {
        if (!frames[frame].callers)
            continue;
        const struct code *const *line = codes_of_frame(graph->codes, frame);
        count_call_sites(graph, line);
        /* The frame's callers are those of its outermost function alone. */
        for (; *line; line++)
            if (!line[1] && frames[frame].callers > 1 && is_fixed(frames[frame].sizes))
                usage_of(graph, (*line)->at[GRAIN_FUNCTION]->id)->picks_a_size = true;
    }
}

static void note_pair(struct frame_flows *caller, uint32_t number)
{
    if (caller->pairs[1])
        caller->has_more_pairs = true;
    else
        caller->pairs[caller->pairs[0] != 0] = number;
}

static void add_calls(struct graph *graph, struct flow *flows)
{
    const struct trace *trace = codes_trace(graph->codes);
    graph->by_frame = g_new0(struct frame_flows, trace->frames->len);
    for (uint32_t stack = trace->stacks.count - 1; stack != NO_STACK; stack--)
        if (flows[stack].sizes.after_most)
            flow_join(&graph->by_frame[trace_stack(trace, stack).frame].direct, flows[stack]);
    pair_frames(&graph->frames, trace, flows);
    g_autofree struct frame_usage *by_frame = g_new0(struct frame_usage, trace->frames->len);
    for (uint32_t number = 1; number < graph->frames.ids.count; number++) {
        struct stack_node pair = graph->frames.ids.nodes[number];
        struct flow flow = *pair_flow(&graph->frames, number);
        const struct code *caller = *codes_of_frame(graph->codes, pair.caller);
        const struct code *const *line = codes_of_frame(graph->codes, pair.frame);
        size_range_widen(&by_frame[pair.frame].sizes, flow.sizes);
        by_frame[pair.frame].callers++;
        note_pair(&graph->by_frame[pair.caller], number);
        for (; *line; line++)
            add_call(graph, line[1] ? line[1] : caller, *line, flow);
    }
    judge_frames(graph, by_frame, trace->frames->len);
    g_array_set_size(graph->usages, codes_count(graph->codes));
}

static void count_callers(const struct graph *graph)
{
    for (uint32_t number = 1; number < graph->calls.ids.count; number++) {
        struct stack_node call = graph->calls.ids.nodes[number];
        struct usage *callee = usage_of(graph, call.frame);
        struct flow flow = *pair_flow(&graph->calls, number);
        struct size_range sizes = flow.sizes;
        callee->callers_outlived += flow.outlives_call;
        callee->callers_with_remains += flow.remains != 0;
        float share = (float)flow.remains / (float)MAX(flow.blocks, 1);
        callee->least_share = callee->callers ? MIN(callee->least_share, share) : share;
        callee->most_share = MAX(callee->most_share, share);
        callee->callers += call.caller != call.frame;
        callee->callers_unlike_whole +=
            sizes.least != callee->sizes.least || sizes.after_most != callee->sizes.after_most;
    }
}

/* As `pool_alloc` and `sqlite3DbMallocRaw`, but not `allocate_registers` or `alloc_and_hash`: only
 * words for memory, and for ways to get it, may follow the verb. */
static GRegex *allocator_names_new(void)
{
    return g_regex_new("((?<!de)alloc(ate)?|(str|mem)n?dup)"
                       "(_|\\d|aligned|array|block|buf|buffer|bytes|checked|chunk|extended|fast|"
                       "finish|impl|internal|large|mem|memory|n|or_?(die|abort|fail|null)|pages?|"
                       "raw|safe|slab|slow|small|unguarded|usable|wrapper|zero|zeroed)*$",
                       G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
}

static bool could_be_thin(const struct code *function, const struct usage *usage)
{
    return usage->callers && usage->call_sites <= MOST_CALL_SITES && !usage->picks_a_size &&
           !place_is_marker(&function->place) && !code_is_standard(function);
}

/* Thinness spreads outwards from the allocator, a layer in each round. */
static void mark_thin_functions(const struct graph *graph)
{
    unsigned count = graph->usages->len;
    g_autofree bool *calls_thick = g_new(bool, count);
    for (uint32_t id = 0; id < count; id++) {
        struct usage *usage = usage_of(graph, id);
        usage->thin = usage->callers && code_is_known_allocator(codes_at(graph->codes, id));
    }
    for (unsigned layer = 0; layer < MOST_LAYERS; layer++) {
        memset(calls_thick, 0, count * sizeof *calls_thick);
        for (uint32_t number = 1; number < graph->calls.ids.count; number++) {
            struct stack_node call = graph->calls.ids.nodes[number];
            calls_thick[call.caller] |= !usage_of(graph, call.frame)->thin;
        }
        for (uint32_t id = 0; id < count; id++) {
            struct usage *usage = usage_of(graph, id);
            if (!usage->thin && !calls_thick[id] && !is_fixed(usage->sizes))
                usage->thin = could_be_thin(codes_at(graph->codes, id), usage);
        }
    }
}

/* Scratch memory is gone before another caller's is allocated. And where blocks remain, the
 * function may be the one that loses them, unless it serves the whole program, and most callers
 * well. */
static bool fate_shows_handing_on(const struct usage *usage)
{
    if (!usage->callers_with_remains)
        return usage->callers_outlived >= 2;
    return usage->callers >= CALLERS_ALL_OVER && usage->callers_outlived >= MANY_CALLERS &&
           usage->callers_with_remains <= usage->callers / 2;
}

/* As `emalloc` and `zstrdup`. */
static bool is_named_as_in_libc(const struct code *function)
{
    static const char *const names[] = {"malloc", "calloc", "realloc", "strdup", "strndup", NULL};
    return g_strv_contains(names, function->short_name + 1);
}

/* In the function that was called, and not in one inlined there. */
static const struct code *line_of_pair(const struct graph *graph, uint32_t number)
{
    const struct code *const *line =
        codes_of_frame(graph->codes, graph->frames.ids.nodes[number].frame);
    while (line[1])
        line++;
    return *line;
}

static const struct code *callee_of_pair(const struct graph *graph, uint32_t number)
{
    return line_of_pair(graph, number)->at[GRAIN_FUNCTION];
}

/* A caller may drop a result, or pass it on without touching it, so most will do. */
static bool callers_take_pointer(const struct graph *graph, const struct code *function)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    unsigned taking = 0;
    for (uint32_t number = 1; number < graph->frames.ids.count; number++) {
        struct stack_node pair = graph->frames.ids.nodes[number];
        if (callee_of_pair(graph, number) == function &&
            g_hash_table_add(seen, GUINT_TO_POINTER(pair.caller)))
            taking += codes_frame_call(graph->codes, pair.caller).takes_pointer;
    }
    return taking > g_hash_table_size(seen) / 2;
}

static bool returns_pointer(const struct graph *graph, const struct code *function)
{
    enum result_type result = function->place.location.result;
    return result == RESULT_UNKNOWN ? callers_take_pointer(graph, function)
                                    : result != RESULT_NO_POINTER;
}

/* As on an error path of its own, which does not depend on who called. */
static bool loses_the_same_share_for_all(const struct usage *usage)
{
    return usage->callers >= SEVERAL_CALLERS && usage->least_share > 0 &&
           usage->most_share < 0.75F && usage->most_share <= 1.1F * usage->least_share;
}

/* A name proves little: `log_alloc` may be about allocations. Where blocks remain, a function that
 * loses them looks just like one whose callers do, however many those are. */
static bool name_is_borne_out(const struct graph *graph, const struct code *function,
                              struct usage *usage)
{
    enum result_type result = function->place.location.result;
    usage->is_exception = result == RESULT_NO_POINTER;
    if (usage->is_exception)
        return false;
    if (is_named_as_in_libc(function) || !usage->callers_with_remains)
        return true;
    if (loses_the_same_share_for_all(usage))
        return false;
    if (result == RESULT_RAW_MEMORY)
        return true;
    return (usage->callers >= MANY_CALLERS || usage->callers_with_remains < usage->callers) &&
           returns_pointer(graph, function);
}

static bool is_wrapper(const struct graph *graph, const struct code *function, struct usage *usage,
                       const GRegex *allocator_names)
{
    if (usage->callers < 2 || is_fixed(usage->sizes))
        return false;
    if (function->place.location.function &&
        g_regex_match(allocator_names, function->short_name, 0, NULL))
        return code_is_standard(function) || code_is_known_allocator(function) ||
               name_is_borne_out(graph, function, usage);
    if (!usage->thin || usage->callers < SEVERAL_CALLERS || usage->callers_unlike_whole < 2)
        return false;
    return (usage->has_two_fixed_sizes || usage->callers >= MANY_CALLERS) &&
           fate_shows_handing_on(usage) && returns_pointer(graph, function);
}

static struct usage *usage_of_function(const struct graph *graph, const struct code *line)
{
    return usage_of(graph, line->at[GRAIN_FUNCTION]->id);
}

/* A tail call's stack lacks the function that made it. It shows as a second way on from that one's
 * caller, with as many blocks. The flow is empty if there is none. */
static struct flow flow_of_tail_call(const struct graph *graph, uint32_t number)
{
    const struct frame_flows *caller = &graph->by_frame[graph->frames.ids.nodes[number].caller];
    uint32_t other = caller->pairs[caller->pairs[0] == number];
    struct flow flow = caller->direct;
    if (other && callee_of_pair(graph, other) != callee_of_pair(graph, number))
        flow_join(&flow, *pair_flow(&graph->frames, other));
    struct stack_node pair = graph->frames.ids.nodes[number];
    /* The function that was jumped to looks the same from there, but is not the one called. */
    bool is_tail_call = !caller->has_more_pairs &&
                        flow.blocks == pair_flow(&graph->frames, number)->blocks &&
                        codes_frame_calls(graph->codes, pair.caller, pair.frame);
    return is_tail_call ? flow : (struct flow){0};
}

/* A new array of struct line_use, of the functions that are or may become wrappers. */
static GArray *list_line_uses(const struct graph *graph)
{
    GArray *uses = g_array_new(false, false, sizeof(struct line_use));
    for (uint32_t number = 1; number < graph->frames.ids.count; number++) {
        struct stack_node pair = graph->frames.ids.nodes[number];
        for (const struct code *const *line = codes_of_frame(graph->codes, pair.frame); *line;
             line++) {
            const struct usage *usage = usage_of_function(graph, *line);
            if (!usage->thin && !usage->wrapper)
                continue;
            struct line_use use = {
                .caller = line[1] ? line[1] : *codes_of_frame(graph->codes, pair.caller),
                .line = *line,
                .frame = code_is_line(*line) ? 0 : pair.frame,
                .flow = *pair_flow(&graph->frames, number),
            };
            g_array_append_val(uses, use);
            use.frame = TAIL_CALL_FRAME;
            use.flow = line[1] ? (struct flow){0} : flow_of_tail_call(graph, number);
            if (use.flow.blocks)
                g_array_append_val(uses, use);
        }
    }
    return uses;
}

static bool hands_on_at(const struct graph *graph, const struct code *line)
{
    return usage_of_function(graph, line)->wrapper && !usage_of(graph, line->id)->is_exception;
}

static void mark_inner_layers(const struct graph *graph, const GArray *uses)
{
    for (unsigned layer = 0; layer < MOST_LAYERS; layer++) {
        FOR_EACH (const struct line_use, use, uses) {
            struct usage *callee = usage_of_function(graph, use->line);
            callee->wrapper |= callee->thin && hands_on_at(graph, use->caller);
        }
    }
}

/* Blocks remain, and the machine code has a way not to hand them on. */
static void mark_dropping_lines(const struct graph *graph)
{
    for (uint32_t number = 1; number < graph->frames.ids.count; number++) {
        const struct code *line = line_of_pair(graph, number);
        const struct usage *usage = usage_of_function(graph, line);
        if ((usage->wrapper || usage->thin) && pair_flow(&graph->frames, number)->remains &&
            !code_is_standard(line) &&
            codes_frame_call(graph->codes, graph->frames.ids.nodes[number].frame).drops_result)
            usage_of(graph, line->id)->is_exception = true;
    }
}

static void judge_functions(const struct graph *graph)
{
    g_autoptr(GRegex) allocator_names = allocator_names_new();
    for (uint32_t id = 0; id < graph->usages->len; id++) {
        struct usage *usage = usage_of(graph, id);
        usage->wrapper = is_wrapper(graph, codes_at(graph->codes, id), usage, allocator_names);
    }
    g_autoptr(GArray) uses = list_line_uses(graph);
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    find_lines_with_side_blocks(uses, lines);
    FOR_EACH_POINTER (const struct code, line, lines)
        usage_of(graph, line->id)->is_exception = true;
    mark_dropping_lines(graph);
    mark_inner_layers(graph, uses);
}

struct wrappers find_wrappers(struct codes *codes, struct flow *flows)
{
    struct graph graph = {.codes = codes, .usages = g_array_new(false, true, sizeof(struct usage))};
    pairs_init(&graph.calls);
    pairs_init(&graph.frames);
    add_calls(&graph, flows);
    count_callers(&graph);
    mark_thin_functions(&graph);
    judge_functions(&graph);

    struct wrappers wrappers = {g_ptr_array_new(), g_ptr_array_new()};
    for (uint32_t id = 0; id < graph.usages->len; id++) {
        const struct usage *usage = usage_of(&graph, id);
        if (usage->wrapper)
            g_ptr_array_add(wrappers.functions, (void *)codes_at(codes, id));
        if (usage->is_exception)
            g_ptr_array_add(wrappers.exceptions, (void *)codes_at(codes, id));
    }
    g_free(graph.by_frame);
    pairs_clear(&graph.frames);
    pairs_clear(&graph.calls);
    g_array_unref(graph.usages);
    return wrappers;
}

void wrappers_clear(struct wrappers *wrappers)
{
    g_ptr_array_unref(wrappers->functions);
    g_ptr_array_unref(wrappers->exceptions);
}

struct flow *flows_of_totals(const struct trace *trace, const struct site_totals *totals)
{
    struct flow *flows = g_new0(struct flow, trace->stacks.count);
    for (unsigned i = 0; i < site_totals_count(totals); i++) {
        struct site_flow site = flow_of_site(totals, i);
        flows[site.stack] = site.flow;
    }
    return flows;
}
