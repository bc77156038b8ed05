/* Lengauer and Tarjan's algorithm, in its simple form: O(edges * log(nodes)) for any graph. Nothing
 * recurses, since a list makes the search as deep as the heap is large. */
#include "reader/scan/graph/dominators.h"

#include "reader/scan/graph/large_array.h"

enum { NODES_AHEAD = 16 };

/* An edge that the depth-first search did not follow. */
struct other_edge {
    uint32_t from;
    uint32_t next; /* into the same node: its index plus one, or 0 */
};

struct builder {
    const struct heap_graph *graph;
    const struct holder_roots *roots;
    struct dominator_tree *tree; /* until a node is settled, its dominator is its parent */
    uint32_t *nodes;             /* by block; 0 until it is found */
    uint32_t *first_edges;       /* by node, as `next` above */
    GArray *other_edges;

    uint32_t *semidominators;
    uint32_t *ancestors, *labels; /* the forest of settled nodes */
    uint32_t *path;
};

static struct targets targets_of(const struct builder *builder, uint32_t item)
{
    uint32_t blocks = builder->graph->block_count;
    return item < blocks ? heap_graph_targets(builder->graph, item)
                         : builder->roots->holders[item - blocks];
}

static uint32_t add_node(struct dominator_tree *tree, uint32_t item, uint32_t parent)
{
    tree->items[tree->node_count] = item;
    tree->dominators[tree->node_count] = parent;
    return tree->node_count++;
}

static void add_other_edge(struct builder *builder, uint32_t from, uint32_t to)
{
    struct other_edge edge = {from, builder->first_edges[to]};
    g_array_append_val(builder->other_edges, edge);
    builder->first_edges[to] = builder->other_edges->len;
}

/* Edges to nodes before `first_rival` are left out. */
static void search_from(struct builder *builder, uint32_t holder, uint32_t first_rival)
{
    struct dominator_tree *tree = builder->tree;
    uint32_t *edges_done = builder->path; /* by depth */
    uint32_t node = add_node(tree, builder->graph->block_count + holder, 0);
    for (size_t depth = 0, done = 0; node;) {
        struct targets targets = targets_of(builder, tree->items[node]);
        for (uint32_t known; done < targets.count && (known = builder->nodes[targets.blocks[done]]);
             done++)
            if (known >= first_rival && tree->dominators[known] != node)
                add_other_edge(builder, node, known);
        if (done < targets.count) {
            heap_graph_prefetch(builder->graph, targets, done);
            __builtin_prefetch(
                &builder->nodes[targets.blocks[MIN(done + NODES_AHEAD, targets.count - 1)]]);
            uint32_t block = targets.blocks[done];
            node = builder->nodes[block] = add_node(tree, block, node);
            edges_done[depth++] = (uint32_t)done + 1;
            done = 0;
        } else {
            node = tree->dominators[node];
            done = node ? edges_done[--depth] : 0;
        }
    }
}

/* Of the settled nodes from `node` upwards, the one with the least semidominator. Those after
 * `current` are settled. */
static uint32_t evaluate(struct builder *builder, uint32_t node, uint32_t current)
{
    uint32_t *ancestors = builder->ancestors, *labels = builder->labels;
    size_t length = 0;
    for (uint32_t at = node; ancestors[at] > current; at = ancestors[at])
        builder->path[length++] = at;
    while (length) {
        uint32_t at = builder->path[--length], above = ancestors[at];
        if (builder->semidominators[labels[above]] < builder->semidominators[labels[at]])
            labels[at] = labels[above];
        ancestors[at] = ancestors[above];
    }
    return labels[node];
}

static uint32_t find_semidominator(struct builder *builder, uint32_t node)
{
    uint32_t least = builder->tree->dominators[node];
    for (uint32_t next = builder->first_edges[node]; next;) {
        struct other_edge edge = g_array_index(builder->other_edges, struct other_edge, next - 1);
        uint32_t candidate = edge.from <= node
                                 ? edge.from
                                 : builder->semidominators[evaluate(builder, edge.from, node)];
        least = MIN(least, candidate);
        next = edge.next;
    }
    return least;
}

static void settle_nodes(struct builder *builder)
{
    uint32_t count = builder->tree->node_count, *dominators = builder->tree->dominators;
    uint32_t *semidominators = builder->semidominators;
    /* The nodes that wait for their semidominator's turn are listed through `dominators`. */
    g_autofree uint32_t *first_waiting = LARGE_ARRAY(uint32_t, count);
    for (uint32_t node = count; node-- > 0;) {
        for (uint32_t waiting = first_waiting[node], next; waiting; waiting = next) {
            next = dominators[waiting];
            uint32_t least = evaluate(builder, waiting, node);
            dominators[waiting] = semidominators[least] < node ? least : node;
        }
        uint32_t parent = dominators[node], semidominator = find_semidominator(builder, node);
        semidominators[node] = semidominator;
        builder->ancestors[node] = parent;
        builder->labels[node] = node;
        if (semidominator != parent) {
            dominators[node] = first_waiting[semidominator];
            first_waiting[semidominator] = node;
        }
    }
    for (uint32_t node = 1; node < count; node++)
        if (dominators[node] != semidominators[node])
            dominators[node] = dominators[dominators[node]];
}

void dominator_tree_init(struct dominator_tree *tree, const struct heap_graph *graph,
                         const struct holder_roots *roots)
{
    size_t most = (size_t)graph->block_count + roots->count + 1;
    *tree = (struct dominator_tree){1, LARGE_ARRAY(uint32_t, most), LARGE_ARRAY(uint32_t, most)};
    g_autofree uint32_t *nodes = LARGE_ARRAY(uint32_t, most);
    g_autofree uint32_t *first_edges = LARGE_ARRAY(uint32_t, most);
    g_autofree uint32_t *path = LARGE_ARRAY(uint32_t, most);
    g_autoptr(GArray) other_edges = g_array_new(false, false, sizeof(struct other_edge));
    struct builder builder = {graph, roots, tree, nodes, first_edges, other_edges, .path = path};
    for (uint32_t holder = 0; holder < roots->count; holder++)
        search_from(&builder, holder, holder < roots->peer_count ? 1 : tree->node_count);
    if (!other_edges->len)
        return;

    g_autofree uint32_t *semidominators = LARGE_ARRAY(uint32_t, most);
    g_autofree uint32_t *ancestors = LARGE_ARRAY(uint32_t, most);
    builder.semidominators = semidominators;
    builder.ancestors = ancestors;
    builder.labels = nodes; /* which has done its work */
    settle_nodes(&builder);
}

void dominator_tree_clear(struct dominator_tree *tree)
{
    g_free(tree->items);
    g_free(tree->dominators);
}
