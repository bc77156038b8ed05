#include "reader/analyses/reachability/holders.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"

/* A chain ends before a link that leads to less than this part of its holder's bytes. */
enum { TELLING_PART = 10 };

/* A holder, which is a child of the tree's root, or a link below one. */
struct node {
    struct named_holder *holder; /* NULL in a link */
    struct chain_link link;
    uint64_t bytes_below;    /* its own included */
    uint32_t heaviest_child; /* or 0 */
};

struct lister {
    struct analysis *analysis;
    struct folding *folding;
    struct call_tree tree;  /* in place of a frame, a link has its code's id or NO_ID */
    GArray *nodes;          /* struct node */
    GHashTable *tops;       /* a holder's node, by its kind and name */
    struct call_tree sites; /* numbers the pairs of a holder's node and a stack */
    GArray *site_places;    /* uint32_t, by that number: 1 more than its index in the holder */
};

static struct node *node_at(const struct lister *lister, uint32_t id)
{
    return array_slot(lister->nodes, struct node, id);
}

const char *holder_kind_name(enum holder_kind kind)
{
    static const char *const names[HOLDER_KIND_COUNT] = {
        [HOLDER_GLOBAL] = "global",   [HOLDER_SHARED] = "shared",
        [HOLDER_FRAME] = "frame",     [HOLDER_THREAD_LOCAL] = "thread_local",
        [HOLDER_MAPPING] = "mapping", [HOLDER_OLDER_HEAP] = "older_heap",
    };
    return kind < HOLDER_KIND_COUNT ? names[kind] : "unknown";
}

static void free_holder(void *data)
{
    struct named_holder *holder = data;
    g_free(holder->name);
    g_array_unref(holder->sites);
    g_array_unref(holder->chain);
    g_free(holder);
}

/* A frame belongs to the function into which any others were inlined. */
static const char *name_of(const struct lister *lister, const struct event *event)
{
    const char *name = trace_string(lister->analysis->trace, (uint32_t)event->holder.name);
    struct code_walk walk = codes_of_stack(lister->analysis->codes, event->stack);
    for (const struct code *code; (code = next_code(&walk));)
        name = code->at[GRAIN_FUNCTION]->label;
    return name;
}

static uint32_t node_of_holder(struct lister *lister, const struct event *event)
{
    enum holder_kind kind = (enum holder_kind)MIN(event->holder.kind, HOLDER_KIND_COUNT);
    const char *name = name_of(lister, event);
    g_autofree char *key = g_strdup_printf("%d %s", kind, name);
    uint32_t top = GPOINTER_TO_UINT(g_hash_table_lookup(lister->tops, key));
    if (top)
        return top;

    top = call_tree_append(&lister->tree, 0, 0);
    struct named_holder *holder = node_at(lister, top)->holder = g_new(struct named_holder, 1);
    *holder = (struct named_holder){
        .name = g_strdup(name),
        .kind = kind,
        .sites = g_array_new(false, false, sizeof(struct site)),
        .chain = g_array_new(false, false, sizeof(struct chain_link)),
    };
    g_hash_table_insert(lister->tops, g_steal_pointer(&key), GUINT_TO_POINTER(top));
    return top;
}

/* A line that recurs on the way down stays in its first link. */
static uint32_t node_below(struct lister *lister, uint32_t above, const struct code *code)
{
    for (uint32_t id = above; !node_at(lister, id)->holder; id = lister->tree.nodes[id].caller)
        if (node_at(lister, id)->link.code == code)
            return id;
    uint32_t id = call_tree_child(&lister->tree, above, code ? code->id : NO_ID);
    node_at(lister, id)->link.code = code;
    return id;
}

static void add_held(struct lister *lister, uint32_t top, uint32_t link, const struct event *event)
{
    struct amount amount = event_found_amount(event);
    struct named_holder *holder = node_at(lister, top)->holder;
    uint32_t pair = call_tree_child(&lister->sites, top, event->stack);
    uint32_t *place = array_slot(lister->site_places, uint32_t, pair);
    if (!*place)
        *place = g_array_append_vals(holder->sites, &(struct site){.stack = event->stack}, 1)->len;
    amount_add(&g_array_index(holder->sites, struct site, *place - 1).amount, amount);
    amount_add(&holder->amount, amount);
    amount_add(&node_at(lister, link)->link.amount, amount);
}

static void add_scan(struct lister *lister, const struct scan *scan)
{
    uint32_t path[DEEPEST_LINK + 1] = {0}; /* nodes, by depth */
    uint64_t depth = 0;
    FOR_EACH (const struct event, event, scan->findings) {
        if (event->kind == EVENT_HOLDER) {
            path[depth = 0] = node_of_holder(lister, event);
        } else if (event->kind == EVENT_HELD && path[0]) {
            depth = CLAMP(event->found.depth, 1, MIN(depth + 1, DEEPEST_LINK));
            path[depth] = path[depth - 1];
            if (!event->found.count)
                continue;
            path[depth] =
                node_below(lister, path[depth - 1], folded_code(lister->folding, event->stack));
            add_held(lister, path[0], path[depth], event);
        }
    }
}

/* From the leaves up. Of children that weigh the same, the one with the first code is taken. */
static void find_heaviest_children(const struct lister *lister)
{
    const struct stack_node *links = lister->tree.nodes;
    for (uint32_t id = lister->tree.count - 1; id; id--) {
        struct node *node = node_at(lister, id);
        struct node *parent = node_at(lister, links[id].caller);
        node->bytes_below += node->link.amount.bytes;
        parent->bytes_below += node->bytes_below;
        uint32_t rival = parent->heaviest_child;
        int order = larger_first(node->bytes_below, node_at(lister, rival)->bytes_below);
        if (!rival || order < 0 || (!order && links[id].frame < links[rival].frame))
            parent->heaviest_child = id;
    }
}

static int compare_sites(const void *left, const void *right)
{
    return amount_compare(((const struct site *)left)->amount, ((const struct site *)right)->amount,
                          BY_BYTES);
}

static void finish_holder(const struct lister *lister, const struct node *node)
{
    struct named_holder *holder = node->holder;
    g_array_sort(holder->sites, compare_sites);
    while (node->heaviest_child) {
        node = node_at(lister, node->heaviest_child);
        if (holder->chain->len && node->bytes_below < holder->amount.bytes / TELLING_PART)
            break;
        g_array_append_vals(holder->chain, &node->link, 1);
    }
}

static int compare_holders(const void *left, const void *right)
{
    const struct named_holder *a = *(struct named_holder *const *)left;
    const struct named_holder *b = *(struct named_holder *const *)right;
    int order = amount_compare(a->amount, b->amount, BY_BYTES);
    return order ? order : strcmp(a->name, b->name);
}

GPtrArray *holders_list(struct analysis *analysis)
{
    g_autoptr(GArray) nodes = g_array_new(false, true, sizeof(struct node));
    g_autoptr(GArray) site_places = g_array_new(false, true, sizeof(uint32_t));
    g_autoptr(GHashTable) tops = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct lister lister = {analysis, analysis_folding(analysis), .nodes = nodes, .tops = tops,
                            .site_places = site_places};
    call_tree_init(&lister.tree);
    call_tree_init(&lister.sites);
    g_autoptr(GPtrArray) scans = scans_list(&analysis->tally->scans, INSPECT_HOLDERS);
    for (guint i = 0; i < scans->len; i++)
        add_scan(&lister, scans->pdata[i]);
    find_heaviest_children(&lister);
    call_tree_clear(&lister.tree);
    call_tree_clear(&lister.sites);

    GPtrArray *holders = g_ptr_array_new_with_free_func(free_holder);
    for (unsigned id = 0; id < nodes->len; id++) {
        const struct node *node = node_at(&lister, id);
        if (node->holder && node->holder->amount.blocks) {
            finish_holder(&lister, node);
            g_ptr_array_add(holders, node->holder);
        } else if (node->holder) {
            free_holder(node->holder);
        }
    }
    g_ptr_array_sort(holders, compare_holders);
    return holders;
}

char *holder_chain_text(const struct named_holder *holder)
{
    GString *text = g_string_new(holder->name);
    FOR_EACH (const struct chain_link, link, holder->chain) {
        g_string_append_printf(text, " -> %s block%s", format_count(link->amount.blocks).text,
                               plural(link->amount.blocks));
        if (link->code)
            g_string_append_printf(text, " from %s", link->code->at[GRAIN_FUNCTION]->label);
    }
    return g_string_free(text, false);
}
