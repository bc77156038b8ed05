#include "reader/stream/mappings.h"

static uint64_t end_of(const struct block *range)
{
    return range->address + range->size;
}

/* Ranges never overlap, so their ends are in the same order as their starts. */
static int compare_ends(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return (end_of(left) > end_of(right)) - (end_of(left) < end_of(right));
}

void mappings_init(struct mappings *mappings)
{
    mappings->ranges = g_tree_new_full(compare_ends, NULL, g_free, NULL);
}

void mappings_clear(struct mappings *mappings)
{
    g_clear_pointer(&mappings->ranges, g_tree_unref);
}

void mappings_add(struct mappings *mappings, const struct block *mapping)
{
    if (mapping->size)
        g_tree_insert(mappings->ranges, g_memdup2(mapping, sizeof *mapping), NULL);
}

void mappings_follow_merge(struct mappings *mappings, const struct merge *merge)
{
    for (GTreeNode *node = g_tree_node_first(mappings->ranges); node; node = g_tree_node_next(node))
        block_follow_merge(g_tree_node_key(node), merge);
}

static struct block part_of(struct block range, uint64_t start, uint64_t end)
{
    range.address = start;
    range.size = end - start;
    return range;
}

const struct block *mappings_find(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    if (!mappings->ranges || start >= end)
        return NULL;
    GTreeNode *node = g_tree_upper_bound(mappings->ranges, &(struct block){.address = start});
    const struct block *range = node ? g_tree_node_key(node) : NULL;
    return range && range->address < end ? range : NULL;
}

bool mappings_take(struct mappings *mappings, uint64_t start, uint64_t end,
                   struct mapping_piece *piece)
{
    const struct block *found = mappings_find(mappings, start, end);
    if (!found)
        return false;
    struct block whole = *found;
    struct block cut = part_of(whole, MAX(start, whole.address), MIN(end, end_of(&whole)));
    struct block below = part_of(whole, whole.address, cut.address);
    struct block above = part_of(whole, end_of(&cut), end_of(&whole));
    *piece = (struct mapping_piece){cut, (below.size != 0) + (above.size != 0)};
    g_tree_remove(mappings->ranges, &whole);
    mappings_add(mappings, &below);
    mappings_add(mappings, &above);
    return true;
}
