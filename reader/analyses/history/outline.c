#include "reader/analyses/history/outline.h"

#include "reader/base/containers.h"

/* With more cells than MOST_CELLS, the other three limits are halved until they fit. */
enum { MOST_BRANCHES = 16000, MOST_SITES = 2000, MOST_STACKS = 2000, MOST_CELLS = 220000 };

/* How much something matters: the sum of its shares in each profile, and in the average slice. */
struct weights {
    double *values;
    size_t count;
};

struct stack_position {
    uint32_t stack;
    uint32_t node : 31;
    bool is_below : 1;       /* somewhere below that node, as a blend may be */
    const struct code *site; /* the innermost line after folding; NULL without a stack */
};

struct outliner {
    struct folding *folding;
    const struct pruning *pruning;
    unsigned folding_version;
    struct code_tree tree;
    struct site_table positions; /* struct stack_position */
};

struct drafter {
    struct outliner *outliner;
    const struct history *history;
    const GPtrArray *profiles;
    struct weights stacks, nodes, sites; /* by position, by node, and by site_key() */
    bool *set_apart;                     /* by position: as a runtime's, or suppressed */
};

/* The entries that a stack counts in. */
struct targets {
    uint32_t branch, site, stack; /* the last may be NO_ID */
};

static void start_empty(struct outliner *outliner)
{
    outliner->folding_version = folding_version(outliner->folding);
    code_tree_init(&outliner->tree, (struct tree_shape){GRAIN_FUNCTION, TOP_DOWN, BY_BYTES, 0});
    site_table_init(&outliner->positions, sizeof(struct stack_position));
}

static void forget_stacks(struct outliner *outliner)
{
    code_tree_clear(&outliner->tree);
    site_table_clear(&outliner->positions);
}

struct outliner *outliner_new(struct folding *folding, const struct pruning *pruning)
{
    struct outliner *outliner = g_new(struct outliner, 1);
    *outliner = (struct outliner){.folding = folding, .pruning = pruning};
    start_empty(outliner);
    return outliner;
}

void outliner_free(struct outliner *outliner)
{
    forget_stacks(outliner);
    g_free(outliner);
}

static unsigned count_lines(struct code_walk walk)
{
    unsigned count = 0;
    while (next_code(&walk))
        count++;
    return count;
}

static struct stack_position position_of(struct outliner *outliner, uint32_t stack)
{
    struct folding *folding = outliner->folding;
    struct code_walk lines = folded_walk(folding, stack, NULL);
    const struct blend *blend = pruning_find(outliner->pruning, stack);
    /* A blend ends at its anchor if all that lies below that is folded away. */
    bool is_below = blend && count_lines(codes_of_stack(lines.codes, stack)) - count_lines(lines) <
                                 blend->lines_below;
    uint32_t placed = is_below ? blend->cut_anchor : blend ? blend->anchor : stack;
    uint32_t node = code_tree_place(&outliner->tree, folding, placed, NULL);
    if (is_below)
        node = code_tree_parent(&outliner->tree, node);
    return (struct stack_position){stack, node, is_below, next_code(&lines)};
}

/* The stack's index in `positions`, where it is added if it is new. */
static unsigned place(struct outliner *outliner, uint32_t stack)
{
    struct stack_position *position = site_table_find(&outliner->positions, stack);
    if (!position) {
        position = site_table_add(&outliner->positions, stack);
        *position = position_of(outliner, stack);
    }
    return (unsigned)(position - (struct stack_position *)site_table_at(&outliner->positions, 0));
}

static const struct stack_position *position_at(const struct drafter *drafter, size_t index)
{
    return site_table_at(&drafter->outliner->positions, (unsigned)index);
}

static size_t site_key(const struct stack_position *position)
{
    return position->site ? position->site->id + 1 : 0;
}

static double share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static struct weights weights_new(size_t count)
{
    return (struct weights){g_new0(double, count + 1), count};
}

static void place_all_stacks(const struct drafter *drafter)
{
    const struct site_table *stacks = &drafter->history->stacks;
    for (unsigned i = 0; i < site_table_count(stacks); i++)
        place(drafter->outliner, site_table_stack_at(stacks, i));
    for (unsigned p = 0; p < drafter->profiles->len; p++) {
        const struct profile *profile = drafter->profiles->pdata[p];
        FOR_EACH (const struct site, site, profile->main.sites)
            place(drafter->outliner, site->stack);
        FOR_EACH (const struct dated_amount, dated, profile->dates)
            place(drafter->outliner, dated->key);
    }
}

static void mark_stacks(const struct drafter *drafter, const GArray *sites, bool *marks)
{
    FOR_EACH (const struct site, site, sites)
        marks[place(drafter->outliner, site->stack)] = true;
}

static void find_set_apart(struct drafter *drafter)
{
    drafter->set_apart = g_new0(bool, site_table_count(&drafter->outliner->positions) + 1);
    FOR_EACH_POINTER (const struct profile, profile, drafter->profiles) {
        mark_stacks(drafter, profile->runtime.sites, drafter->set_apart);
        mark_stacks(drafter, profile->suppressed.sites, drafter->set_apart);
    }
}

static void weigh_by_profile(struct drafter *drafter, const struct profile *profile)
{
    enum amount_order order = profile->metric->order;
    FOR_EACH (const struct site, site, profile->main.sites)
        drafter->stacks.values[place(drafter->outliner, site->stack)] +=
            share(amount_weight(site->amount, order), amount_weight(profile->main.total, order));
}

/* So that a stack which stands out only in a quiet stretch is there when that is selected. */
static void weigh_by_slices(struct drafter *drafter)
{
    const struct site_table *stacks = &drafter->history->stacks;
    struct activity all = {0};
    for (uint32_t slice = 0; slice < MOST_SLICES; slice++)
        activity_at(&all, slice);
    for (unsigned i = 0; i < site_table_count(stacks); i++)
        activity_add(&all, site_table_at(stacks, i), true);

    for (unsigned i = 0; i < site_table_count(stacks); i++) {
        const struct activity *activity = site_table_at(stacks, i);
        double sum = 0;
        for (uint32_t c = 0; c < activity->count; c++) {
            const struct activity_cell *cell = &activity->cells[c];
            sum += share(cell->allocated.bytes, all.cells[cell->slice].allocated.bytes) +
                   share(cell->alive.bytes, all.cells[cell->slice].alive.bytes);
        }
        unsigned index = place(drafter->outliner, site_table_stack_at(stacks, i));
        drafter->stacks.values[index] += sum / MOST_SLICES;
    }
    activity_clear(&all);
}

/* So that a site which is spread over many small stacks still has one to show. */
static void promote_heaviest_stacks(struct drafter *drafter)
{
    double *weights = drafter->stacks.values;
    g_autofree size_t *heaviest = g_new0(size_t, drafter->sites.count + 1); /* position + 1 */
    for (size_t i = 0; i < drafter->stacks.count; i++) {
        size_t key = site_key(position_at(drafter, i));
        if (!heaviest[key] || weights[i] > weights[heaviest[key] - 1])
            heaviest[key] = i + 1;
    }
    for (size_t key = 0; key < drafter->sites.count; key++)
        if (heaviest[key])
            weights[heaviest[key] - 1] = drafter->sites.values[key];
}

static void weigh(struct drafter *drafter)
{
    drafter->stacks = weights_new(site_table_count(&drafter->outliner->positions));
    for (unsigned p = 0; p < drafter->profiles->len; p++)
        weigh_by_profile(drafter, drafter->profiles->pdata[p]);
    weigh_by_slices(drafter);

    size_t site_keys = 0;
    for (size_t i = 0; i < drafter->stacks.count; i++)
        site_keys = MAX(site_keys, site_key(position_at(drafter, i)) + 1);
    drafter->sites = weights_new(site_keys);
    drafter->nodes = weights_new(drafter->outliner->tree.ids.count);
    for (size_t i = 0; i < drafter->stacks.count; i++) {
        drafter->nodes.values[position_at(drafter, i)->node] += drafter->stacks.values[i];
        drafter->sites.values[site_key(position_at(drafter, i))] += drafter->stacks.values[i];
    }
    for (unsigned node = drafter->outliner->tree.ids.count - 1; node; node--)
        drafter->nodes.values[code_tree_parent(&drafter->outliner->tree, node)] +=
            drafter->nodes.values[node];
    promote_heaviest_stacks(drafter);
}

static int heavier_first(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a < b) - (a > b);
}

/* A weight that at most `most` of them exceed. */
static double cutoff(struct weights weights, size_t most)
{
    static const double not_worth_sorting = 1e-5;
    if (weights.count <= most)
        return -1;
    double floor = weights.count > 16 * most ? not_worth_sorting : 0;
    g_autoptr(GArray) sorted = g_array_new(false, false, sizeof(double));
    for (size_t i = 0; i < weights.count; i++)
        if (weights.values[i] > floor)
            g_array_append_val(sorted, weights.values[i]);
    g_array_sort(sorted, heavier_first);
    return sorted->len > most ? g_array_index(sorted, double, most) : floor;
}

static struct outline_entry *entry_at(const GArray *entries, uint32_t index)
{
    return &g_array_index(entries, struct outline_entry, index);
}

static uint32_t add_entry(GArray *entries, struct outline_entry entry)
{
    g_array_append_val(entries, entry);
    return entries->len - 1;
}

/* What is small below a branch shares one child of it. `rests` has those so far, by branch. */
static uint32_t rest_of(GArray *branches, GHashTable *rests, uint32_t branch)
{
    if (entry_at(branches, branch)->is_rest)
        return branch;
    void *key = GUINT_TO_POINTER(branch);
    if (!g_hash_table_contains(rests, key)) {
        struct outline_entry rest = {.parent = branch, .is_rest = true};
        g_hash_table_insert(rests, key, GUINT_TO_POINTER(add_entry(branches, rest)));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(rests, key));
}

/* Returns each node's branch. */
static uint32_t *choose_branches(const struct drafter *drafter, GArray *branches, GHashTable *rests,
                                 size_t most)
{
    const struct code_tree *tree = &drafter->outliner->tree;
    double lightest = cutoff(drafter->nodes, most);
    uint32_t *branch_of = g_new0(uint32_t, drafter->nodes.count);
    add_entry(branches, (struct outline_entry){0});
    for (size_t id = 1; id < drafter->nodes.count; id++) {
        uint32_t parent = branch_of[code_tree_parent(tree, id)];
        if (!entry_at(branches, parent)->is_rest && drafter->nodes.values[id] > lightest)
            branch_of[id] = add_entry(
                branches, (struct outline_entry){.parent = parent, .code = tree->codes->pdata[id]});
        else
            branch_of[id] = rest_of(branches, rests, parent);
    }
    return branch_of;
}

/* So that the sites under a caller can be told. `leaves` has those so far, by branch and site. */
static uint32_t leaf_for(GArray *branches, GHashTable *leaves, uint32_t branch, uint32_t site)
{
    if (!branch || entry_at(branches, branch)->is_rest)
        return branch;
    void *key = GUINT_TO_POINTER(branch * (MOST_SITES + 1) + site);
    if (!g_hash_table_contains(leaves, key)) {
        struct outline_entry leaf = {.parent = branch, .is_leaf = true, .site = site};
        g_hash_table_insert(leaves, key, GUINT_TO_POINTER(add_entry(branches, leaf)));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(leaves, key));
}

static struct targets *choose_entries(const struct drafter *drafter, struct outline *outline,
                                      unsigned halvings)
{
    g_autoptr(GHashTable) rests = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *branch_of =
        choose_branches(drafter, outline->branches, rests, MOST_BRANCHES >> halvings);
    double lightest_site = cutoff(drafter->sites, MOST_SITES >> halvings);
    double lightest_stack = cutoff(drafter->stacks, MOST_STACKS >> halvings);
    g_autofree uint32_t *site_of = g_new0(uint32_t, drafter->sites.count + 1);
    g_autoptr(GHashTable) leaves = g_hash_table_new(NULL, NULL);
    add_entry(outline->sites, (struct outline_entry){.is_rest = true});

    struct targets *targets = g_new(struct targets, drafter->stacks.count + 1);
    for (size_t i = 0; i < drafter->stacks.count; i++) {
        const struct stack_position *position = position_at(drafter, i);
        size_t key = site_key(position);
        if (!site_of[key] && drafter->sites.values[key] > lightest_site)
            site_of[key] =
                add_entry(outline->sites, (struct outline_entry){.code = position->site});
        uint32_t branch = branch_of[position->node];
        branch = position->is_below ? rest_of(outline->branches, rests, branch)
                                    : leaf_for(outline->branches, leaves, branch, site_of[key]);
        targets[i] = (struct targets){branch, site_of[key], NO_ID};
        if (site_of[key] && position->site && drafter->stacks.values[i] > lightest_stack)
            targets[i].stack =
                add_entry(outline->stacks,
                          (struct outline_entry){.parent = site_of[key], .stack = position->stack});
    }
    return targets;
}

enum { MOST_TARGETS = 3 };

/* Returns how many entries a stack counts in. */
static unsigned find_entries(const struct outline *outline, struct targets to,
                             struct outline_entry *entries[MOST_TARGETS])
{
    entries[0] = entry_at(outline->branches, to.branch);
    entries[1] = entry_at(outline->sites, to.site);
    if (to.stack == NO_ID)
        return MOST_TARGETS - 1;
    entries[2] = entry_at(outline->stacks, to.stack);
    return MOST_TARGETS;
}

static void add_details(struct outline_entry *entry, unsigned p, const struct metric *metric,
                        const uint64_t *details)
{
    if (!entry->details)
        entry->details = g_new0(uint64_t *, MOST_OUTLINED_PROFILES);
    if (!entry->details[p])
        entry->details[p] = g_new0(uint64_t, quantity_count(metric->details));
    details_add(metric, entry->details[p], details);
}

static void add_profile(const struct drafter *drafter, struct outline *outline,
                        const struct targets *targets, unsigned p)
{
    const struct profile *profile = drafter->profiles->pdata[p];
    const GArray *sites = profile->main.sites;
    struct outline_entry *entries[MOST_TARGETS];
    FOR_EACH (const struct site, site, sites) {
        struct targets to = targets[place(drafter->outliner, site->stack)];
        for (unsigned n = find_entries(outline, to, entries); n--;) {
            amount_add(&entries[n]->amounts[p], site->amount);
            entries[n]->least_size =
                lesser_size(entries[n]->least_size, profile_least_size(profile, site->stack));
        }
        if (site->details)
            add_details(entry_at(outline->sites, to.site), p, profile->metric, site->details);
    }
}

static void add_date(struct outline_entry *entry, struct dated_amount dated)
{
    if (!entry->dates)
        entry->dates = g_array_new(false, false, sizeof dated);
    g_array_append_val(entry->dates, dated);
}

/* A metric may date amounts of a stack that it then finds not worth listing. But a stack can gain
 * within a range without growing in the whole run. */
static void add_dates(const struct drafter *drafter, struct outline *outline,
                      const struct targets *targets, unsigned p)
{
    const struct profile *profile = drafter->profiles->pdata[p];
    if (!profile->dates->len)
        return;
    g_autofree bool *listed = g_new0(bool, drafter->stacks.count + 1);
    mark_stacks(drafter, profile->main.sites, listed);
    struct outline_entry *entries[MOST_TARGETS];
    for (unsigned i = 0; i < profile->dates->len; i++) {
        struct dated_amount dated = g_array_index(profile->dates, struct dated_amount, i);
        unsigned position = place(drafter->outliner, dated.key);
        if (!listed[position] && profile->metric != &growth_metric)
            continue;
        dated.key = p;
        for (unsigned n = find_entries(outline, targets[position], entries); n--;)
            add_date(entries[n], dated);
    }
}

/* It stops, and returns false, once there are more than `most_cells`. */
static bool add_history(const struct drafter *drafter, struct outline *outline,
                        const struct targets *targets, size_t most_cells)
{
    size_t cells = 0;
    const struct site_table *stacks = &drafter->history->stacks;
    struct outline_entry *entries[MOST_TARGETS];
    for (unsigned i = 0; i < site_table_count(stacks) && cells <= most_cells; i++) {
        unsigned position = place(drafter->outliner, site_table_stack_at(stacks, i));
        for (unsigned n = find_entries(outline, targets[position], entries); n--;) {
            struct activity *sum = &entries[n]->activity;
            cells -= sum->count;
            activity_add(sum, site_table_at(stacks, i), !drafter->set_apart[position]);
            cells += sum->count;
        }
    }
    return cells <= most_cells;
}

static void clear_entry(void *data)
{
    struct outline_entry *entry = data;
    activity_clear(&entry->activity);
    g_clear_pointer(&entry->dates, g_array_unref);
    for (unsigned p = 0; entry->details && p < MOST_OUTLINED_PROFILES; p++)
        g_free(entry->details[p]);
    g_free(entry->details);
}

static GArray *entries_new(void)
{
    GArray *entries = g_array_new(false, false, sizeof(struct outline_entry));
    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

/* Returns how many are left. */
static size_t merge_cells(const GArray *entries)
{
    size_t count = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        const struct outline_entry *entry = entry_at(entries, i);
        if (entry->dates)
            dated_amounts_merge(entry->dates);
        count += entry->activity.count + (entry->dates ? entry->dates->len : 0);
    }
    return count;
}

/* NULL if it would be too large. */
static struct outline *draft(const struct drafter *drafter, unsigned halvings, size_t most_cells)
{
    struct outline *outline = g_new(struct outline, 1);
    *outline = (struct outline){entries_new(), entries_new(), entries_new()};
    g_autofree struct targets *targets = choose_entries(drafter, outline, halvings);
    bool fits = add_history(drafter, outline, targets, most_cells);
    for (unsigned p = 0; fits && p < drafter->profiles->len; p++)
        add_dates(drafter, outline, targets, p);
    if (!fits || merge_cells(outline->branches) + merge_cells(outline->sites) +
                         merge_cells(outline->stacks) >
                     most_cells) {
        outline_free(outline);
        return NULL;
    }
    for (unsigned p = 0; p < drafter->profiles->len; p++)
        add_profile(drafter, outline, targets, p);
    return outline;
}

struct outline *outline_new(struct outliner *outliner, const struct history *history,
                            const GPtrArray *profiles, unsigned halvings)
{
    g_assert(profiles->len <= MOST_OUTLINED_PROFILES);
    if (outliner->folding_version != folding_version(outliner->folding)) {
        forget_stacks(outliner);
        start_empty(outliner);
    }
    struct drafter drafter = {.outliner = outliner, .history = history, .profiles = profiles};
    place_all_stacks(&drafter);
    find_set_apart(&drafter);
    weigh(&drafter);
    struct outline *outline = NULL;
    for (size_t most_cells = MOST_CELLS >> halvings; !outline; halvings++)
        outline = draft(&drafter, halvings, most_cells);
    g_free(drafter.set_apart);
    g_free(drafter.stacks.values);
    g_free(drafter.nodes.values);
    g_free(drafter.sites.values);
    return outline;
}

void outline_free(struct outline *outline)
{
    g_array_unref(outline->branches);
    g_array_unref(outline->sites);
    g_array_unref(outline->stacks);
    g_free(outline);
}
