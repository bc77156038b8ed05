/* Call sites by several metrics at once, each of which opens into the tree of its callers. */
#include "reader/base/containers.h"
#include "reader/views/site_text.h"
#include "reader/views/top/views.h"

enum { LIVE, GROWTH, ALLOCATION_RATE, BLOCKS, ALLOCATIONS, PEAK, BYTES, TEMPORARY };

static const struct table_column columns[] = {
    [LIVE] = {"live", UNIT_BYTES, false, false},
    [GROWTH] = {"growth/s", UNIT_BYTES, true, true},
    [ALLOCATION_RATE] = {"allocs/s", UNIT_COUNT, true, false},
    [BLOCKS] = {"blocks", UNIT_COUNT, false, false},
    [ALLOCATIONS] = {"allocs", UNIT_COUNT, false, false},
    [PEAK] = {"at peak", UNIT_BYTES, false, false},
    [BYTES] = {"bytes", UNIT_BYTES, false, false},
    [TEMPORARY] = {"temporary", UNIT_COUNT, false, false},
    {0},
};

/* The profiles that the columns come from. */
enum { HELD, HELD_BEFORE, ALLOCATED, ALLOCATED_BEFORE, AT_PEAK, TEMPORARIES, PROFILE_COUNT };

enum { NARROWEST_CODE = 24 };

struct listing {
    struct table table;
    struct view_choices *choices;
    struct folding *folding;
    const struct profile *profiles[PROFILE_COUNT]; /* NULL if not there, or not needed */
    uint64_t elapsed_ns;
};

/* A site or a caller, with its part of each profile. */
struct entry {
    struct table_cell cells[MOST_TABLE_COLUMNS];
    const struct code *code;
    struct amount amounts[PROFILE_COUNT];
    const GArray *sites[PROFILE_COUNT];           /* of a site; or NULL */
    const struct code_node *nodes[PROFILE_COUNT]; /* of a caller, or an open site; or NULL */
};

struct entries {
    GArray *all;         /* struct entry */
    GHashTable *by_code; /* the index plus one */
};

static struct entries no_entries(void)
{
    return (struct entries){g_array_new(false, true, sizeof(struct entry)),
                            g_hash_table_new(NULL, NULL)};
}

static struct entry *entry_for(struct entries entries, const struct code *code)
{
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(entries.by_code, code));
    if (!number) {
        g_array_append_vals(entries.all, &(struct entry){.code = code}, 1);
        number = entries.all->len;
        g_hash_table_insert(entries.by_code, (void *)code, GUINT_TO_POINTER(number));
    }
    return &g_array_index(entries.all, struct entry, number - 1);
}

static void set_cells(const struct listing *listing, struct entry *entry)
{
    struct table_cell bytes[PROFILE_COUNT];
    struct table_cell blocks[PROFILE_COUNT];
    for (size_t i = 0; i < PROFILE_COUNT; i++) {
        const struct profile *profile = listing->profiles[i];
        enum certainty certainty = profile ? profile->certainty : ANSWER_UNKNOWN;
        struct amount amount = entry->amounts[i];
        bytes[i] = (struct table_cell){certainty, (int64_t)MIN(amount.bytes, INT64_MAX)};
        blocks[i] = (struct table_cell){certainty, (int64_t)MIN(amount.blocks, INT64_MAX)};
    }
    struct table_cell *cells = entry->cells;
    cells[LIVE] = bytes[HELD];
    cells[BLOCKS] = blocks[HELD];
    cells[GROWTH] = table_rate(bytes[HELD], bytes[HELD_BEFORE], listing->elapsed_ns);
    /* The change in a lower bound is no bound of the change. */
    if (cells[GROWTH].certainty == ANSWER_AT_LEAST)
        cells[GROWTH].certainty = ANSWER_UNKNOWN;
    cells[ALLOCATION_RATE] =
        table_rate(blocks[ALLOCATED], blocks[ALLOCATED_BEFORE], listing->elapsed_ns);
    cells[ALLOCATIONS] = blocks[ALLOCATED];
    cells[BYTES] = bytes[ALLOCATED];
    cells[PEAK] = bytes[AT_PEAK];
    cells[TEMPORARY] = blocks[TEMPORARIES];
}

static GArray *rank(const struct listing *listing, struct entries entries)
{
    g_hash_table_unref(entries.by_code);
    FOR_EACH (struct entry, entry, entries.all)
        set_cells(listing, entry);
    table_sort(&listing->table, entries.all);
    return entries.all;
}

static GArray *callers_of(const struct listing *listing, const struct entry *callee)
{
    struct entries callers = no_entries();
    for (size_t i = 0; i < PROFILE_COUNT; i++) {
        const struct code_node *node = callee->nodes[i] ? callee->nodes[i]->first_child : NULL;
        for (; node; node = node->next_sibling) {
            struct entry *caller = entry_for(callers, node->code);
            caller->amounts[i] = node->total;
            caller->nodes[i] = node;
        }
    }
    return rank(listing, callers);
}

static bool has_callers(const struct entry *entry)
{
    for (size_t i = 0; i < PROFILE_COUNT; i++)
        if (entry->nodes[i] && entry->nodes[i]->first_child)
            return true;
    return false;
}

static uint64_t id_of(uint64_t callee_id, const struct code *code)
{
    return (callee_id + (code ? code->id + 2 : 1)) * UINT64_C(0x9e3779b97f4a7c15);
}

static void settle_opening(const struct listing *listing, struct row *row, bool to_root)
{
    struct view_choices *choices = listing->choices;
    if (!row->can_open || !choices->open_rows)
        return;
    if (to_root)
        set_row_open(choices, row->id, true);
    row->is_open = g_hash_table_contains(choices->open_rows, &row->id);
}

/* `callee` is NULL for a site. A caller's figures are left out where they only repeat those. */
static void add_row(const struct listing *listing, const struct entry *entry,
                    const struct entry *callee, struct row row)
{
    const struct table *table = &listing->table;
    struct output *out = table->page->out;
    const struct code *code = entry->code;
    bool repeats = callee && !memcmp(entry->amounts, callee->amounts, sizeof entry->amounts);
    table_print_cells(table, repeats ? NULL : entry->cells);
    unsigned width = MAX(table->name_width, NARROWEST_CODE + 2) - 2;
    unsigned indent = MIN(row.depth, width - NARROWEST_CODE);
    output_spaces(out, indent);
    output_styled(out, STYLE_FAINT, !row.can_open ? "  " : row.is_open ? "- " : "+ ");
    print_code_after(out, code, callee ? callee->code : NULL, callee ? STYLE_PLAIN : STYLE_CODE,
                     width - indent);

    const char *file = code && code_is_line(code) ? code->place.location.file : "";
    g_autofree char *words =
        code ? g_strjoin(" ", code->name, code->at[GRAIN_MODULE]->name, file, NULL) : NULL;
    page_end_row(table->page, row, words ? words : "no stack");
}

/* A lone caller is always shown, and only a fork is indented, so that deep stacks stay legible. */
static void add_callers(const struct listing *listing, const struct entry *callee, struct row above,
                        bool to_root)
{
    g_autoptr(GArray) callers = callers_of(listing, callee);
    bool forks = callers->len > 1;
    for (unsigned i = 0; i < callers->len; i++) {
        const struct entry *caller = &g_array_index(callers, struct entry, i);
        struct row row = {
            .id = id_of(above.id, caller->code),
            .depth = above.depth + (forks || above.can_open),
            .can_open = forks && has_callers(caller),
        };
        bool opens_all = (to_root && i == 0) || row.id == listing->choices->opens_to_root;
        settle_opening(listing, &row, opens_all);
        add_row(listing, caller, callee, row);
        if (row.is_open || !forks)
            add_callers(listing, caller, row, opens_all);
    }
}

static void add_site(const struct listing *listing, struct entry *site)
{
    struct row row = {.id = id_of(0, site->code), .can_open = site->code != NULL};
    bool opens_all = row.id == listing->choices->opens_to_root;
    settle_opening(listing, &row, opens_all);
    add_row(listing, site, NULL, row);
    if (!row.is_open)
        return;

    struct tree_shape shape = {(enum grain)listing->choices->merging, BOTTOM_UP, BY_BYTES, 0};
    g_autoptr(GPtrArray) trees = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < PROFILE_COUNT; i++) {
        if (!site->sites[i])
            continue;
        struct code_node *root = code_tree_new(site->sites[i], listing->folding, shape, NULL);
        g_ptr_array_add(trees, root);
        site->nodes[i] = root->first_child;
    }
    add_callers(listing, site, row, opens_all);
}

static void add_sites(const struct listing *listing)
{
    g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct entries entries = no_entries();
    for (size_t i = 0; i < PROFILE_COUNT; i++) {
        const struct profile *profile = listing->profiles[i];
        if (!profile)
            continue;
        GPtrArray *groups = site_groups_new(profile->metric, profile->main.sites, listing->folding,
                                            listing->choices->merging);
        g_ptr_array_add(owner, groups);
        FOR_EACH_POINTER (const struct site_group, group, groups) {
            struct entry *site = entry_for(entries, group->code);
            site->amounts[i] = group->amount;
            site->sites[i] = group->sites;
        }
    }
    g_autoptr(GArray) sites = rank(listing, entries);
    FOR_EACH (struct entry, entry, sites)
        add_site(listing, entry);
}

static struct profile *profile_if_shown(const struct table *table, unsigned column,
                                        struct analysis *analysis, const struct metric *metric)
{
    return table->shown & 1U << column ? analysis_profile(analysis, metric) : NULL;
}

static void fill(struct page *page, struct watch *watch, struct view_choices *choices)
{
    static const char *const headings[] = {
        [MERGE_LINE] = "call site", [MERGE_FUNCTION] = "function", [MERGE_MODULE] = "module"};
    watch_take_profiles(watch);
    struct table table =
        table_begin(page, columns, choices->order, !watch->finished, headings[choices->merging]);
    struct profile *peak = profile_if_shown(&table, PEAK, watch->analysis, &peak_metric);
    struct profile *temporary =
        profile_if_shown(&table, TEMPORARY, watch->analysis, &temporary_metric);
    const struct look_profiles *now = watch->now->profiles;
    const struct look_profiles *before =
        watch->before ? watch->before->profiles : &(struct look_profiles){0};
    add_sites(&(struct listing){
        .table = table,
        .choices = choices,
        .folding = analysis_folding(watch->analysis),
        .profiles = {now->held, before->held, now->allocated, before->allocated, peak, temporary},
        .elapsed_ns = watch_elapsed_ns(watch),
    });
    choices->opens_to_root = 0;
    g_clear_pointer(&peak, profile_free);
    g_clear_pointer(&temporary, profile_free);

    const char *caveat = now->allocated->caveat;
    if (!page->rows->len && !watch->is_behind) {
        print_sentence(page->out, caveat ? caveat : "Nothing has been allocated.", 2);
        page_end_lines(page);
    }
}

const struct view sites_view = {.title = "Sites", .columns = columns, .fill = fill};
