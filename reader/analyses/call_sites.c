#include "reader/analyses/call_sites.h"

#include <string.h>

#include "reader/base/order.h"
#include "reader/symbols/short_name.h"

static bool is_standard_plumbing(const struct place *place)
{
    static const char *const prefixes[] = {
        "operator new", "std::",  "__gnu_cxx::", "alloc::",
        "<alloc::",     "core::", "__rust_",     "__rdl_",
    };
    if (!place->location.function)
        return false;
    const char *name = function_name_start(place->location.function);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static void collect_places(struct call_site *site, struct place_walk walk, bool skip_plumbing)
{
    for (struct place place; site->depth < CALL_SITE_DEPTH && next_place(&walk, &place);)
        if (site->depth || !skip_plumbing || !is_standard_plumbing(&place))
            site->places[site->depth++] = place;
}

static struct call_site call_site_of(struct place_walk walk)
{
    struct call_site site = {0};
    collect_places(&site, walk, true);
    if (!site.depth || place_is_marker(&site.places[0])) {
        site.depth = 0;
        collect_places(&site, walk, false);
    }
    return site;
}

static bool same_function(const struct place *a, const struct place *b)
{
    if (a->location.function || b->location.function)
        return a->module == b->module && g_strcmp0(a->location.function, b->location.function) == 0;
    return a->module == b->module && a->function_offset == b->function_offset &&
           (a->frame->kind == b->frame->kind || (!place_is_marker(a) && !place_is_marker(b)));
}

static gboolean same_site(const void *left, const void *right)
{
    const struct call_site *a = left;
    const struct call_site *b = right;
    if (a->depth != b->depth || a->places[0].location.line != b->places[0].location.line)
        return false;
    for (unsigned i = 0; i < a->depth; i++)
        if (!same_function(&a->places[i], &b->places[i]))
            return false;
    return true;
}

static guint hash_site(const void *key)
{
    const struct call_site *site = key;
    guint hash = site->places[0].location.line;
    for (const struct place *place = site->places; place < site->places + site->depth; place++) {
        const char *name = place->location.function;
        hash = hash * 31 + (name ? g_str_hash(name) : (guint)place->function_offset);
    }
    return hash;
}

static int compare_sites(const void *left, const void *right, void *order)
{
    struct amount a = (*(struct call_site *const *)left)->amount;
    struct amount b = (*(struct call_site *const *)right)->amount;
    int by_bytes = larger_first(a.bytes, b.bytes);
    int by_blocks = larger_first(a.blocks, b.blocks);
    if (*(enum call_site_order *)order == BY_BYTES)
        return by_bytes ? by_bytes : by_blocks;
    return by_blocks ? by_blocks : by_bytes;
}

GPtrArray *call_sites_from(const GArray *sites, enum call_site_order order,
                           const struct trace *trace, struct symbols *symbols)
{
    GPtrArray *merged = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_site, same_site);
    for (unsigned i = 0; i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        struct call_site key = call_site_of(places_of_stack(trace, symbols, site->stack));
        struct call_site *entry = g_hash_table_lookup(known, &key);
        if (!entry) {
            entry = g_memdup2(&key, sizeof key);
            g_hash_table_add(known, entry);
            g_ptr_array_add(merged, entry);
        }
        entry->amount.bytes += site->amount.bytes;
        entry->amount.blocks += site->amount.blocks;
    }
    g_ptr_array_sort_with_data(merged, compare_sites, &order);
    return merged;
}
