#include "reader/scan/graph/holdings.h"

#include "reader/scan/graph/large_array.h"

/* A set of peers, as an earlier set and one more. Set 0 is empty. */
struct peer_set {
    uint32_t rest, last, size;
    uint32_t grown; /* the set that it last grew into */
    struct holding *holding;
};

struct sharing {
    GArray *sets;      /* struct peer_set */
    uint32_t *set_ids; /* by block: the first few peers that reach it */
    uint32_t peer;
};

/* Where the blocks of one kind go that a link dominates. */
struct placement {
    struct kind_count counted; /* first: the link owns the placement through it */
    struct link *above, *link;
};

enum { RECENT_PLACEMENTS = 256, NODES_AHEAD = 32 };

struct builder {
    const struct block_list *blocks;
    GPtrArray *holdings;
    GHashTable *placements, *links;
    struct placement *recent[RECENT_PLACEMENTS];
};

static struct peer_set *set_at(const struct sharing *sharing, uint32_t id)
{
    return &g_array_index(sharing->sets, struct peer_set, id);
}

/* A block is entered once more than it has names, so the work stays linear. */
static inline bool add_peer(void *state, uint32_t block)
{
    struct sharing *sharing = state;
    uint32_t id = sharing->set_ids[block];
    struct peer_set set = *set_at(sharing, id);
    if (set.size > MOST_SHARERS_NAMED || (id && set.last == sharing->peer))
        return false;
    if (!set.grown || set_at(sharing, set.grown)->last != sharing->peer) {
        struct peer_set grown = {.rest = id, .last = sharing->peer, .size = set.size + 1};
        set_at(sharing, id)->grown = set.grown = sharing->sets->len;
        g_array_append_val(sharing->sets, grown);
    }
    sharing->set_ids[block] = set.grown;
    return true;
}

static void find_sharing(struct sharing *sharing, const struct heap_graph *graph,
                         const struct holder_roots *roots)
{
    g_autofree uint32_t *pending = LARGE_ARRAY(uint32_t, graph->block_count);
    sharing->set_ids = LARGE_ARRAY(uint32_t, graph->block_count);
    g_array_set_size(sharing->sets, 1);
    for (sharing->peer = 0; sharing->peer < roots->peer_count; sharing->peer++)
        heap_graph_flood(graph, roots->holders[sharing->peer], pending, add_peer, sharing);
}

static struct holding *add_holding(struct builder *builder)
{
    struct holding *holding = g_new0(struct holding, 1);
    g_ptr_array_add(builder->holdings, holding);
    return holding;
}

static struct holding *shared_holding(struct builder *builder, struct sharing *sharing,
                                      uint32_t block)
{
    struct peer_set *set = set_at(sharing, sharing->set_ids[block]);
    bool has_more = set->size > MOST_SHARERS_NAMED;
    if (set->holding)
        return set->holding;
    struct holding *holding = set->holding = add_holding(builder);
    holding->has_more_holders = has_more;
    holding->holder_count = MIN(set->size, MOST_SHARERS_NAMED);
    for (; set->size; set = set_at(sharing, set->rest))
        if (set->size <= MOST_SHARERS_NAMED)
            holding->holders[set->size - 1] = set->last;
    return holding;
}

static guint hash_pair(const void *pointer, uint32_t number)
{
    return (guint)((((uintptr_t)pointer << 16) + number) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static guint hash_link(const void *link)
{
    return hash_pair(((const struct link *)link)->parent, ((const struct link *)link)->stack);
}

static gboolean links_are_equal(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    return a->parent == b->parent && a->stack == b->stack;
}

static guint hash_placement(const void *entry)
{
    const struct placement *placement = entry;
    return hash_pair(placement->above, placement->counted.kind);
}

static gboolean placements_are_equal(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    return a->above == b->above && a->counted.kind == b->counted.kind;
}

/* A stack that recurs on the way down stays in its first link. Whatever dominates a link also
 * dominates those below, so a chain that is too long can go on beside its last link. */
static struct link *link_below(struct builder *builder, struct link *above, uint32_t stack)
{
    for (struct link *link = above; link->depth; link = link->parent)
        if (link->stack == stack)
            return link;
    struct link *parent = above->depth < DEEPEST_LINK ? above : above->parent;
    struct link wanted = {parent, NULL, parent->first_child, stack, parent->depth + 1, NULL};
    struct link *link = g_hash_table_lookup(builder->links, &wanted);
    if (!link) {
        link = parent->first_child = g_memdup2(&wanted, sizeof wanted);
        link->counts = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_add(builder->links, link);
    }
    return link;
}

static struct link *place(struct builder *builder, struct link *above, uint32_t block)
{
    struct placement wanted = {.counted.kind = builder->blocks->kind_ids[block], .above = above};
    struct placement **recent = &builder->recent[hash_placement(&wanted) % RECENT_PLACEMENTS];
    if (!*recent || !placements_are_equal(*recent, &wanted))
        *recent = g_hash_table_lookup(builder->placements, &wanted);
    if (!*recent) {
        wanted.link = link_below(builder, above, block_kind_of(builder->blocks, block)->stack);
        *recent = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(builder->placements, *recent);
        g_ptr_array_add(wanted.link->counts, *recent);
    }
    (*recent)->counted.count++;
    return (*recent)->link;
}

static void free_links_below(struct link *parent)
{
    for (struct link *link = parent->first_child, *next; link; link = next) {
        next = link->next_sibling;
        free_links_below(link);
        g_ptr_array_unref(link->counts);
        g_free(link);
    }
}

static void free_holding(void *holding)
{
    free_links_below(&((struct holding *)holding)->top);
    g_free(holding);
}

GPtrArray *find_holdings(const struct block_list *blocks, const struct heap_graph *graph,
                         const struct holder_roots *roots)
{
    struct dominator_tree tree;
    dominator_tree_init(&tree, graph, roots);
    g_autoptr(GHashTable) placements = g_hash_table_new(hash_placement, placements_are_equal);
    g_autoptr(GHashTable) links = g_hash_table_new(hash_link, links_are_equal);
    struct builder builder = {
        blocks, g_ptr_array_new_with_free_func(free_holding), placements, links, {0}};
    struct sharing sharing = {.sets = g_array_new(false, true, sizeof(struct peer_set))};
    g_autofree struct link **link_of_node = LARGE_ARRAY(struct link *, tree.node_count);

    for (uint32_t node = 1; node < tree.node_count; node++) {
        uint32_t item = tree.items[node], dominator = tree.dominators[node];
        __builtin_prefetch(&blocks->kind_ids[MIN(
            tree.items[MIN(node + NODES_AHEAD, tree.node_count - 1)], blocks->count)]);
        if (item >= blocks->count)
            continue;
        if (!dominator && !sharing.set_ids)
            find_sharing(&sharing, graph, roots);
        if (dominator && !link_of_node[dominator]) {
            struct holding *holding = add_holding(&builder);
            holding->holders[holding->holder_count++] = tree.items[dominator] - blocks->count;
            link_of_node[dominator] = &holding->top;
        }
        struct link *above =
            dominator ? link_of_node[dominator] : &shared_holding(&builder, &sharing, item)->top;
        link_of_node[node] = place(&builder, above, item);
    }
    g_free(sharing.set_ids);
    g_array_unref(sharing.sets);
    dominator_tree_clear(&tree);
    return builder.holdings;
}
