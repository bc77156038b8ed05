#include "reader/model/jump_map.h"

#include <stdlib.h>

static int compare_addresses(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void clear_jump(void *jump)
{
    g_clear_pointer(&((struct mapped_jump *)jump)->names, g_ptr_array_unref);
}

static void free_function(void *data)
{
    struct mapped_function *function = data;
    g_ptr_array_unref(function->names);
    g_ptr_array_unref(function->exports);
    g_array_unref(function->jumps);
    g_array_unref(function->calls);
    g_free(function);
}

struct jump_map *jump_map_new(void)
{
    struct jump_map *map = g_new0(struct jump_map, 1);
    map->functions = g_tree_new_full(compare_addresses, NULL, NULL, free_function);
    return map;
}

void jump_map_free(struct jump_map *map)
{
    if (map)
        g_tree_unref(map->functions);
    g_free(map);
}

struct mapped_function *jump_map_add(struct jump_map *map, uint64_t start, uint64_t end)
{
    struct mapped_function *function = g_tree_lookup(map->functions, &start);
    if (function)
        return function;
    function = g_new(struct mapped_function, 1);
    *function = (struct mapped_function){
        .start = start,
        .end = end,
        .names = g_ptr_array_new(),
        .exports = g_ptr_array_new(),
        .jumps = g_array_new(false, false, sizeof(struct mapped_jump)),
        .calls = g_array_new(false, false, sizeof(struct destination)),
    };
    g_array_set_clear_func(function->jumps, clear_jump);
    g_tree_insert(map->functions, &function->start, function);
    return function;
}

const struct mapped_function *jump_map_function(const struct jump_map *map, uint64_t address)
{
    GTreeNode *after = g_tree_upper_bound(map->functions, &address);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(map->functions);
    const struct mapped_function *function = node ? g_tree_node_value(node) : NULL;
    return function && address < function->end ? function : NULL;
}

static int compare_with_call(const void *address, const void *call)
{
    return compare_addresses(address, &((const struct destination *)call)->from, NULL);
}

const struct destination *jump_map_call_before(const struct jump_map *map, uint64_t return_address)
{
    const struct mapped_function *function = jump_map_function(map, return_address - 1);
    if (!function || !function->calls->len)
        return NULL;
    return bsearch(&return_address, function->calls->data, function->calls->len,
                   sizeof(struct destination), compare_with_call);
}
