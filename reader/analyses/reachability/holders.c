#include "reader/analyses/reachability/holders.h"

#include "reader/base/units.h"

/* A chain ends before a link that leads to less than this part of its holder's bytes. */
enum { TELLING_PART = 10 };

struct node {
    struct node *parent;
    struct chain_link link;
    uint64_t bytes_below; /* its own included */
    GHashTable *children; /* by code; NULL without any */
};

struct draft {
    struct named_holder *holder;
    GHashTable *site_numbers; /* by stack: 1 more than its index among the sites */
    struct node top;
};

struct lister {
    struct analysis *analysis;
    struct folding *folding;
    GPtrArray *holders;
    GHashTable *drafts; /* by kind and name */
};

const char *holder_kind_name(enum holder_kind kind)
{
    static const char *const names[HOLDER_KIND_COUNT] = {
        [HOLDER_GLOBAL] = "global",   [HOLDER_SHARED] = "shared",
        [HOLDER_FRAME] = "frame",     [HOLDER_THREAD_LOCAL] = "thread_local",
        [HOLDER_MAPPING] = "mapping", [HOLDER_OLDER_HEAP] = "older_heap",
    };
    return kind < HOLDER_KIND_COUNT ? names[kind] : "unknown";
}

static void free_node(void *node)
{
    g_clear_pointer(&((struct node *)node)->children, g_hash_table_unref);
    g_free(node);
}

static void free_draft(void *data)
{
    struct draft *draft = data;
    g_hash_table_unref(draft->site_numbers);
    g_clear_pointer(&draft->top.children, g_hash_table_unref);
    g_free(draft);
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

static struct draft *draft_for(struct lister *lister, const struct event *event)
{
    enum holder_kind kind = (enum holder_kind)MIN(event->holder.kind, HOLDER_KIND_COUNT);
    const char *name = name_of(lister, event);
    g_autofree char *key = g_strdup_printf("%d %s", kind, name);
    struct draft *draft = g_hash_table_lookup(lister->drafts, key);
    if (draft)
        return draft;
    struct named_holder *holder = g_new(struct named_holder, 1);
    *holder = (struct named_holder){
        .name = g_strdup(name),
        .kind = kind,
        .sites = g_array_new(false, false, sizeof(struct site)),
        .chain = g_array_new(false, false, sizeof(struct chain_link)),
    };
    draft = g_new(struct draft, 1);
    *draft = (struct draft){.holder = holder, .site_numbers = g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(lister->drafts, g_steal_pointer(&key), draft);
    return draft;
}

/* A line that recurs on the way down stays in its first link. */
static struct node *node_below(struct node *above, const struct code *code)
{
    for (struct node *node = above; node->parent; node = node->parent)
        if (node->link.code == code)
            return node;
    if (!above->children)
        above->children = g_hash_table_new_full(NULL, NULL, NULL, free_node);
    struct node *node = g_hash_table_lookup(above->children, code);
    if (!node) {
        node = g_new(struct node, 1);
        *node = (struct node){.parent = above, .link.code = code};
        g_hash_table_insert(above->children, (void *)code, node);
    }
    return node;
}

static void add_held(struct draft *draft, struct node *node, const struct event *event)
{
    struct amount amount = event_found_amount(event);
    GArray *sites = draft->holder->sites;
    void *stack = GUINT_TO_POINTER(event->stack);
    if (!g_hash_table_contains(draft->site_numbers, stack)) {
        g_array_append_vals(sites, &(struct site){.stack = event->stack}, 1);
        g_hash_table_insert(draft->site_numbers, stack, GUINT_TO_POINTER(sites->len));
    }
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(draft->site_numbers, stack));
    amount_add(&g_array_index(sites, struct site, number - 1).amount, amount);
    amount_add(&draft->holder->amount, amount);
    amount_add(&node->link.amount, amount);
    for (; node; node = node->parent)
        node->bytes_below += amount.bytes;
}

static void add_scan(struct lister *lister, const struct scan *scan)
{
    struct draft *draft = NULL;
    struct node *path[DEEPEST_LINK + 1]; /* by depth */
    uint64_t depth = 0;
    for (guint i = 0; i < scan->findings->len; i++) {
        const struct event *event = &g_array_index(scan->findings, struct event, i);
        if (event->kind == EVENT_HOLDER) {
            draft = draft_for(lister, event);
            path[depth = 0] = &draft->top;
        } else if (event->kind == EVENT_HELD && draft) {
            depth = CLAMP(event->found.depth, 1, MIN(depth + 1, DEEPEST_LINK));
            path[depth] = path[depth - 1];
            if (!event->found.count)
                continue;
            struct code_walk walk = folded_walk(lister->folding, event->stack, NULL);
            path[depth] = node_below(path[depth - 1], next_code(&walk));
            add_held(draft, path[depth], event);
        }
    }
}

static const struct node *heaviest_child(const struct node *parent)
{
    const struct node *heaviest = NULL;
    GHashTableIter children;
    if (!parent->children)
        return NULL;
    g_hash_table_iter_init(&children, parent->children);
    for (void *value; g_hash_table_iter_next(&children, NULL, &value);) {
        const struct node *node = value;
        /* The order of a hash table must not decide. */
        if (!heaviest || node->bytes_below > heaviest->bytes_below ||
            (node->bytes_below == heaviest->bytes_below && node->link.code &&
             (!heaviest->link.code || node->link.code->id < heaviest->link.code->id)))
            heaviest = node;
    }
    return heaviest;
}

static int compare_sites(const void *left, const void *right)
{
    return amount_compare(((const struct site *)left)->amount, ((const struct site *)right)->amount,
                          BY_BYTES);
}

static void finish_draft(G_GNUC_UNUSED void *key, void *value, void *holders)
{
    const struct draft *draft = value;
    struct named_holder *holder = draft->holder;
    if (!holder->amount.blocks) {
        free_holder(holder);
        return;
    }
    g_array_sort(holder->sites, compare_sites);
    for (const struct node *node = heaviest_child(&draft->top);
         node && (!holder->chain->len || node->bytes_below >= holder->amount.bytes / TELLING_PART);
         node = heaviest_child(node))
        g_array_append_vals(holder->chain, &node->link, 1);
    g_ptr_array_add(holders, holder);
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
    g_autoptr(GHashTable) drafts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_draft);
    struct lister lister = {analysis, analysis_folding(analysis),
                            g_ptr_array_new_with_free_func(free_holder), drafts};
    g_autoptr(GPtrArray) scans = scans_list(&analysis->tally->scans, INSPECT_HOLDERS);
    for (guint i = 0; i < scans->len; i++)
        add_scan(&lister, scans->pdata[i]);
    g_hash_table_foreach(drafts, finish_draft, lister.holders);
    g_ptr_array_sort(lister.holders, compare_holders);
    return lister.holders;
}

char *holder_chain_text(const struct named_holder *holder)
{
    GString *text = g_string_new(holder->name);
    for (guint i = 0; i < holder->chain->len; i++) {
        const struct chain_link *link = &g_array_index(holder->chain, struct chain_link, i);
        g_string_append_printf(text, " -> %s block%s", format_count(link->amount.blocks).text,
                               plural(link->amount.blocks));
        if (link->code)
            g_string_append_printf(text, " from %s", link->code->at[GRAIN_FUNCTION]->label);
    }
    return g_string_free(text, false);
}
