#include "reader/analyses/history/pruning.h"

#include <math.h>

#include "reader/analyses/history/slicing.h"
#include "reader/base/containers.h"

enum {
    MOST_STACKS_UNPRUNED = 100000,
    /* With more cells of history than this, fewer nodes stay whole. */
    MOST_CELLS = 600000,
    MOST_WHOLE_NODES = 16000,
    FEWEST_WHOLE_NODES = 1000,
    INNER_FRAMES_NOT_FOLDED = 3, /* the site and two callers */
};

#define OUTSIDE UINT32_MAX

/* In about how many slices of time the steps have named a stack: 0 if they never have. */
struct presence {
    uint8_t slices;
    uint8_t last_slice : 7;    /* its low bits */
    bool has_other_events : 1; /* than calls and mappings, such as a scan's findings */
};

struct stack_survey {
    const struct stream *stream;
    struct site_totals *heap, *mappings;
    struct slicing slicing;
    GArray *presences; /* struct presence, by stack */
    uint32_t named, with_other_events;
};

struct pruner {
    const struct trace *trace;
    const struct presence *presences; /* by old stack */
    struct codes *codes;
    struct folding *folding;
    uint32_t marker; /* a frame */

    float *weights; /* by old stack */
    float lightest; /* a stack that weighs more stays whole */

    struct call_tree functions; /* in place of a frame, each node has its function's id */
    GHashTable *children;       /* the same, to look a node up without adding it */
    GArray *anchors;            /* uint32_t, by such a node: an old stack that ends there */
    uint32_t *places;           /* by old stack: its node in `functions`, or OUTSIDE */

    struct call_tree pruned;
    GArray *frames;    /* uint32_t: of one stack, innermost first */
    GHashTable *alike; /* a blend's new stack, by what its old ones agree in */
};

/* The first reading. */

static struct presence *note_presence(struct stack_survey *survey, uint32_t stack, uint64_t time_ns)
{
    struct presence *presence = array_slot(survey->presences, struct presence, stack);
    slicing_reach(&survey->slicing, survey->stream, time_ns);
    uint8_t slice = slice_at(survey->slicing, time_ns) & INT8_MAX;
    survey->named += !presence->slices;
    if (!presence->slices || slice != presence->last_slice)
        presence->slices += presence->slices < UINT8_MAX;
    presence->last_slice = slice;
    return presence;
}

static void note_presences(void *state, const struct step *steps, size_t count)
{
    struct stack_survey *survey = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (step->flags & STEP_REMOVES_BLOCK)
            note_presence(survey, step->released.stack, event->time_ns);
        if (event->stack == NO_STACK)
            continue;
        struct presence *presence = note_presence(survey, event->stack, event->time_ns);
        if (!(step->flags & (STEP_ADDS_BLOCK | STEP_ADDS_MAPPING)) && !event_is_heap_call(event)) {
            survey->with_other_events += !presence->has_other_events;
            presence->has_other_events = true;
        }
    }
}

struct stack_survey *stack_survey_new(struct stream *stream)
{
    struct stack_survey *survey = g_new(struct stack_survey, 1);
    *survey = (struct stack_survey){
        .stream = stream,
        .heap = site_totals_new(stream, SITES_OF_HEAP),
        .mappings = site_totals_new(stream, SITES_OF_MAPPINGS),
        .slicing = SLICING_BEFORE_WINDOW,
        .presences = g_array_new(false, true, sizeof(struct presence)),
    };
    stream_add_consumer_of(stream, OF_HEAP_BY_STACK, note_presences, survey);
    return survey;
}

void stack_survey_free(struct stack_survey *survey)
{
    site_totals_forget(survey->heap);
    site_totals_forget(survey->mappings);
    g_array_unref(survey->presences);
    g_free(survey);
}

/* Weights. */

static void add_shares(float *weights, const struct site_totals *totals, enum site_measure measure,
                       enum amount_order order)
{
    double all = (double)amount_weight(site_totals_sum(totals, measure), order);
    for (unsigned i = 0; all > 0 && i < site_totals_count(totals); i++) {
        struct site site = site_totals_at(totals, i, measure);
        weights[site.stack] += (float)((double)amount_weight(site.amount, order) / all);
    }
}

/* A new array by stack: its shares in all that a page shows, and those of the stacks that it calls.
 */
static float *weigh_stacks(const struct pruner *pruner, const struct stack_survey *survey)
{
    float *weights = g_new0(float, pruner->trace->stacks.count);
    add_shares(weights, survey->heap, SITE_ALLOCATED, BY_BLOCKS);
    add_shares(weights, survey->heap, SITE_ALLOCATED, BY_BYTES);
    add_shares(weights, survey->heap, SITE_AT_PEAK, BY_BYTES);
    add_shares(weights, survey->heap, SITE_LIVE, BY_BYTES);
    add_shares(weights, survey->mappings, SITE_ALLOCATED, BY_BYTES);
    for (uint32_t stack = pruner->trace->stacks.count - 1; stack != NO_STACK; stack--) {
        if (pruner->presences[stack].has_other_events)
            weights[stack] += 1.0F / (float)survey->with_other_events;
        weights[trace_stack(pruner->trace, stack).caller] += weights[stack];
    }
    return weights;
}

/* A weight that at most `most` exceed. */
static float find_cutoff(const float *weights, uint32_t count, uint32_t most)
{
    enum { STEPS_PER_HALVING = 8, STEPS = 64 * STEPS_PER_HALVING };
    uint32_t at_step[STEPS] = {0};
    float heaviest = weights[NO_STACK];
    for (uint32_t stack = 0; stack < count; stack++)
        if (weights[stack] > 0)
            at_step[(int)fminf(log2f(heaviest / weights[stack]) * STEPS_PER_HALVING, STEPS - 1)]++;
    unsigned step = 0;
    for (uint32_t heavier = 0; step < STEPS - 1 && heavier + at_step[step] <= most; step++)
        heavier += at_step[step];
    return heaviest * exp2f(-(float)step / STEPS_PER_HALVING);
}

/* The tree of functions. */

static void *child_key(uint32_t node, const struct code *line)
{
    return GSIZE_TO_POINTER((uint64_t)(node * 0x9e3779b1U) << 32 |
                            (line->at[GRAIN_FUNCTION]->id ^ node * 0x9e3779b1U));
}

/* A frame has a node for each function that was inlined into it. Either all of them are in the tree
 * or none, since a stack can only be cut between frames. */
static uint32_t place_frame(struct pruner *pruner, uint32_t node, uint32_t frame, bool may_branch)
{
    const struct code *const *lines = codes_of_frame(pruner->codes, frame);
    size_t count = g_strv_length((char **)lines);
    if (!may_branch && !g_hash_table_contains(pruner->children, child_key(node, lines[count - 1])))
        return OUTSIDE;
    while (count--) {
        g_hash_table_add(pruner->children, child_key(node, lines[count]));
        node = call_tree_child(&pruner->functions, node, lines[count]->at[GRAIN_FUNCTION]->id);
    }
    return node;
}

/* Returns whether the tree has grown, so that a stack which was found outside may now be within. */
static bool place_stacks(struct pruner *pruner)
{
    uint32_t nodes_before = pruner->functions.count;
    for (uint32_t stack = NO_STACK + 1; stack < pruner->trace->stacks.count; stack++) {
        struct stack_node node = trace_stack(pruner->trace, stack);
        uint32_t *place = &pruner->places[stack];
        if (*place != OUTSIDE || pruner->places[node.caller] == OUTSIDE)
            continue;
        *place = place_frame(pruner, pruner->places[node.caller], node.frame,
                             pruner->weights[stack] > pruner->lightest);
        if (*place != OUTSIDE && !*array_slot(pruner->anchors, uint32_t, *place))
            g_array_index(pruner->anchors, uint32_t, *place) = stack;
    }
    return pruner->functions.count != nodes_before;
}

/* The new tree. */

/* Adds `frames`, but for so many of the innermost. */
static uint32_t add_frames(struct pruner *pruner, unsigned left_out)
{
    uint32_t stack = NO_STACK;
    for (unsigned i = pruner->frames->len; i-- > left_out;)
        stack = call_tree_child(&pruner->pruned, stack, g_array_index(pruner->frames, uint32_t, i));
    return stack;
}

static uint32_t copy_whole(struct pruner *pruner, uint32_t old)
{
    g_array_set_size(pruner->frames, 0);
    for (; old != NO_STACK; old = trace_stack(pruner->trace, old).caller)
        g_array_append_vals(pruner->frames, &pruner->trace->stacks.nodes[old].frame, 1);
    return add_frames(pruner, 0);
}

static bool is_folded(struct pruner *pruner, uint32_t frame)
{
    for (const struct code *const *line = codes_of_frame(pruner->codes, frame); *line; line++)
        if (folding_reason(pruner->folding, *line) == NOT_FOLDED)
            return false;
    return true;
}

static uint32_t line_count(struct pruner *pruner, uint32_t frame)
{
    return g_strv_length((char **)codes_of_frame(pruner->codes, frame));
}

/* Sets `frames` to the innermost ones, and returns how many lines they have. */
static uint32_t take_inner_frames(struct pruner *pruner, uint32_t old)
{
    uint32_t lines = 0;
    g_array_set_size(pruner->frames, 0);
    for (unsigned wanted = INNER_FRAMES_NOT_FOLDED; old != NO_STACK && wanted;) {
        struct stack_node node = trace_stack(pruner->trace, old);
        g_array_append_val(pruner->frames, node.frame);
        wanted -= !is_folded(pruner, node.frame);
        lines += line_count(pruner, node.frame);
        old = node.caller;
    }
    if (old != NO_STACK)
        g_array_append_val(pruner->frames, pruner->marker);
    return lines;
}

struct likeness {
    uint32_t caller, frame, place, lines_below;
};

static guint hash_likeness(const void *key)
{
    const struct likeness *like = key;
    return ((like->caller * 31 + like->frame) * 0x9e3779b1U + like->place) * 31 + like->lines_below;
}

static gboolean same_likeness(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct likeness)) == 0;
}

static uint32_t blend_in(struct pruner *pruner, struct site_table *blends, uint32_t old)
{
    uint32_t inner_lines = take_inner_frames(pruner, old);
    struct likeness like = {add_frames(pruner, 1), trace_stack(pruner->trace, old).frame, 0, 0};
    for (; pruner->places[old] == OUTSIDE; old = trace_stack(pruner->trace, old).caller)
        like.lines_below += line_count(pruner, trace_stack(pruner->trace, old).frame);
    like.lines_below = MIN(like.lines_below, inner_lines + 1);
    like.place = pruner->places[old];

    uint32_t stack = GPOINTER_TO_UINT(g_hash_table_lookup(pruner->alike, &like));
    if (stack != NO_STACK)
        return stack;
    uint32_t anchor = copy_whole(pruner, *array_slot(pruner->anchors, uint32_t, like.place));
    uint32_t cut_anchor = call_tree_child(&pruner->pruned, anchor, pruner->marker);
    /* Blends may have the same frames, so each gets a node of its own. */
    stack = call_tree_append(&pruner->pruned, like.caller, like.frame);
    *(struct blend *)site_table_add(blends, stack) =
        (struct blend){anchor, cut_anchor, like.lines_below};
    g_hash_table_insert(pruner->alike, g_memdup2(&like, sizeof like), GUINT_TO_POINTER(stack));
    return stack;
}

/* The whole ones come first, so that none of them is taken for a blend with the same frames. It
 * stops, and returns false, once their history would have more than `most_cells`. */
static bool fill_pruned(struct pruner *pruner, struct pruning *pruning, size_t most_cells)
{
    const struct presence *presences = pruner->presences;
    uint32_t count = pruner->trace->stacks.count;
    for (uint32_t old = 0; old < count; old++)
        if (presences[old].slices && pruner->weights[old] > pruner->lightest)
            pruning->new_stacks[old] = copy_whole(pruner, old);
    g_autoptr(GArray) slices = g_array_new(false, true, sizeof(uint16_t)); /* by new stack */
    size_t cells = 0;
    for (uint32_t old = NO_STACK + 1; old < count && cells <= most_cells; old++) {
        if (!presences[old].slices)
            continue;
        if (pruning->new_stacks[old] == NO_STACK)
            pruning->new_stacks[old] = blend_in(pruner, &pruning->blends, old);
        uint16_t *own = array_slot(slices, uint16_t, pruning->new_stacks[old]);
        unsigned more = MIN(presences[old].slices, (unsigned)MOST_SLICES - *own);
        *own += more;
        cells += more;
    }
    return cells <= most_cells;
}

static void free_pruning(void *data)
{
    struct pruning *pruning = data;
    g_free(pruning->new_stacks);
    site_table_clear(&pruning->blends);
    g_free(pruning);
}

/* On success the new tree is left in the pruner. NULL if it would be too large. */
static struct pruning *try_pruning(struct pruner *pruner, uint32_t whole_nodes)
{
    uint32_t count = pruner->trace->stacks.count;
    pruner->lightest = find_cutoff(pruner->weights, count, whole_nodes);
    call_tree_init(&pruner->functions);
    call_tree_init(&pruner->pruned);
    g_hash_table_remove_all(pruner->children);
    g_hash_table_remove_all(pruner->alike);
    g_array_set_size(pruner->anchors, 0);
    for (uint32_t stack = 0; stack < count; stack++)
        pruner->places[stack] = stack == NO_STACK ? 0 : OUTSIDE;
    while (place_stacks(pruner))
        continue;
    call_tree_clear(&pruner->functions);

    struct pruning *pruning = g_new0(struct pruning, 1);
    pruning->new_stacks = g_new0(uint32_t, count);
    site_table_init(&pruning->blends, sizeof(struct blend));
    if (fill_pruned(pruner, pruning, whole_nodes > FEWEST_WHOLE_NODES ? MOST_CELLS : SIZE_MAX))
        return pruning;
    free_pruning(pruning);
    call_tree_clear(&pruner->pruned);
    return NULL;
}

/* The totals are forgotten before the flows are spread over the tree, since both would not fit. */
static struct flow *trade_totals_for_flows(const struct trace *trace, struct site_totals *totals)
{
    unsigned count = site_totals_count(totals);
    g_autofree struct site_flow *sites = g_new(struct site_flow, count);
    for (unsigned i = 0; i < count; i++)
        sites[i] = flow_of_site(totals, i);
    site_totals_forget(totals);
    struct flow *flows = g_new0(struct flow, trace->stacks.count);
    for (unsigned i = 0; i < count; i++)
        flows[sites[i].stack] = sites[i].flow;
    return flows;
}

struct pruning *prune_stacks(struct owner *owner, struct trace *trace, struct symbols *symbols,
                             const struct fold_settings *settings, struct stack_survey *survey)
{
    if (survey->named <= MOST_STACKS_UNPRUNED)
        return NULL;
    g_array_set_size(survey->presences, trace->stacks.count);
    struct codes *codes = codes_new(owner, trace, symbols);
    struct folding *folding = folding_new(owner, codes, settings);
    struct owner *scratch = owner_new();
    struct pruner pruner = {
        .trace = trace,
        .presences = (const struct presence *)survey->presences->data,
        .codes = codes,
        .folding = folding,
        .marker = trace_intern_frame(trace, FRAME_CUT, NO_ID, 0),
        .children = owned_table(scratch, NULL, NULL, NULL, NULL),
        .anchors = owned_array(scratch, sizeof(uint32_t)),
        .places = own(scratch, g_new(uint32_t, trace->stacks.count), g_free),
        .frames = owned_array(scratch, sizeof(uint32_t)),
        .alike = owned_table(scratch, hash_likeness, same_likeness, g_free, NULL),
    };
    pruner.weights = own(scratch, weigh_stacks(&pruner, survey), g_free);
    if (!settings->disabled) {
        g_autofree struct flow *flows = trade_totals_for_flows(trace, survey->heap);
        folding_learn_from_flows(folding, flows);
    }
    struct pruning *pruning = NULL;
    for (uint32_t whole_nodes = MOST_WHOLE_NODES; !pruning; whole_nodes /= 4)
        pruning = try_pruning(&pruner, whole_nodes);
    pruning->folding = folding;
    owner_free(scratch);
    call_tree_clear(&trace->stacks);
    trace->stacks = pruner.pruned;
    return own(owner, pruning, free_pruning);
}
