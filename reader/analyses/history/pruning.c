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

struct pruner {
    const struct trace *trace;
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
static bool fill_pruned(struct pruner *pruner, struct pruning *pruning,
                        const struct stack_weights *weights, size_t most_cells)
{
    const struct site_table *stacks = stack_weights_stacks(weights);
    for (unsigned i = 0; i < site_table_count(stacks); i++) {
        uint32_t old = site_table_stack_at(stacks, i);
        if (pruner->weights[old] > pruner->lightest)
            pruning->new_stacks[old] = copy_whole(pruner, old);
    }
    g_autoptr(GArray) slices = g_array_new(false, true, sizeof(uint16_t)); /* by new stack */
    size_t cells = 0;
    for (unsigned i = 0; i < site_table_count(stacks) && cells <= most_cells; i++) {
        uint32_t old = site_table_stack_at(stacks, i);
        if (old != NO_STACK && pruning->new_stacks[old] == NO_STACK)
            pruning->new_stacks[old] = blend_in(pruner, &pruning->blends, old);
        uint16_t *own = array_slot(slices, uint16_t, pruning->new_stacks[old]);
        unsigned more = MIN(stack_weights_slices(weights, i), (unsigned)MOST_SLICES - *own);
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
static struct pruning *try_pruning(struct pruner *pruner, const struct stack_weights *weights,
                                   uint32_t whole_nodes)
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
    if (fill_pruned(pruner, pruning, weights,
                    whole_nodes > FEWEST_WHOLE_NODES ? MOST_CELLS : SIZE_MAX))
        return pruning;
    free_pruning(pruning);
    call_tree_clear(&pruner->pruned);
    return NULL;
}

static struct folding *learn_folding(struct owner *owner, struct codes *codes,
                                     const struct fold_settings *settings,
                                     const struct stack_weights *weights)
{
    struct folding *folding = folding_new(owner, codes, settings);
    if (settings->disabled)
        return folding;
    g_autofree struct flow *flows = stack_weights_flows(weights);
    folding_learn_from_flows(folding, flows);
    return folding;
}

struct pruning *prune_stacks(struct owner *owner, struct trace *trace, struct symbols *symbols,
                             const struct fold_settings *settings,
                             const struct stack_weights *weights)
{
    if (site_table_count(stack_weights_stacks(weights)) <= MOST_STACKS_UNPRUNED)
        return NULL;
    struct codes *codes = codes_new(owner, trace, symbols);
    struct folding *folding = learn_folding(owner, codes, settings, weights);
    struct owner *scratch = owner_new();
    struct pruner pruner = {
        .trace = trace,
        .codes = codes,
        .folding = folding,
        .marker = trace_intern_frame(trace, FRAME_CUT, NO_ID, 0),
        .weights = own(scratch, stack_weights_by_node(weights), g_free),
        .children = owned_table(scratch, NULL, NULL, NULL, NULL),
        .anchors = owned_array(scratch, sizeof(uint32_t)),
        .places = own(scratch, g_new(uint32_t, trace->stacks.count), g_free),
        .frames = owned_array(scratch, sizeof(uint32_t)),
        .alike = owned_table(scratch, hash_likeness, same_likeness, g_free, NULL),
    };
    struct pruning *pruning = NULL;
    for (uint32_t whole_nodes = MOST_WHOLE_NODES; !pruning; whole_nodes /= 4)
        pruning = try_pruning(&pruner, weights, whole_nodes);
    pruning->folding = folding;
    owner_free(scratch);
    call_tree_clear(&trace->stacks);
    trace->stacks = pruner.pruned;
    return own(owner, pruning, free_pruning);
}
