#include "reader/sources/ring/file_mappings.h"

/* The tree maps the end of each range to its start. */

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

GTree *file_mappings_new(void)
{
    return g_tree_new(compare_addresses);
}

static void add_range(GTree *mappings, uint64_t start, uint64_t end)
{
    if (start < end)
        g_tree_insert(mappings, GSIZE_TO_POINTER(end), GSIZE_TO_POINTER(start));
}

void file_mappings_set(GTree *mappings, uint64_t address, uint64_t size, bool is_file)
{
    uint64_t end = address + size;
    GTreeNode *node;
    while (size && (node = g_tree_upper_bound(mappings, GSIZE_TO_POINTER(address))) &&
           GPOINTER_TO_SIZE(g_tree_node_value(node)) < end) {
        uint64_t old_start = GPOINTER_TO_SIZE(g_tree_node_value(node));
        uint64_t old_end = GPOINTER_TO_SIZE(g_tree_node_key(node));
        g_tree_remove(mappings, GSIZE_TO_POINTER(old_end));
        add_range(mappings, old_start, address);
        add_range(mappings, end, old_end);
    }
    if (is_file)
        add_range(mappings, address, end);
}

bool file_mappings_contain(GTree *mappings, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(mappings, GSIZE_TO_POINTER(address));
    return node && GPOINTER_TO_SIZE(g_tree_node_value(node)) <= address;
}
