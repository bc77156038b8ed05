#include "reader/analyses/call_sites.h"

#include <string.h>

#include "reader/base/order.h"
#include "reader/base/text.h"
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

static bool starts_program_or_thread(const struct place *place)
{
    static const char *const names[] = {"__libc_start_call_main", "__libc_start_main",
                                        "start_thread", NULL};
    return place->location.function && place->module &&
           g_str_has_prefix(path_last_component(place->module->path), "libc.so") &&
           g_strv_contains(names, place->location.function);
}

/* Moves from an unnamed place to the nearest named caller, if that is close and in its module. */
static bool skip_to_name(struct place_walk *walk, struct place *place)
{
    enum { LONGEST_GAP = 8 };
    if (place->location.function || !place->module)
        return false;
    struct place_walk ahead = *walk;
    struct place caller;
    for (int i = 0; i < LONGEST_GAP && next_place(&ahead, &caller); i++) {
        if (caller.module != place->module)
            break;
        if (caller.location.function) {
            *walk = ahead;
            *place = caller;
            return true;
        }
    }
    return false;
}

/* Leaves `walk` after the first place that is not plumbing, or after the very first if all are. */
static bool find_innermost(struct place_walk *walk, struct place *place)
{
    struct place_walk start = *walk;
    while (next_place(walk, place) && !place_is_marker(place))
        if (!is_standard_plumbing(place))
            return true;
    *walk = start;
    return next_place(walk, place);
}

static struct call_site call_site_of(struct place_walk walk)
{
    struct call_site site = {0};
    if (!find_innermost(&walk, &site.places[0]))
        return site;
    struct place place;
    for (site.depth = 1; site.depth < CALL_SITE_DEPTH && next_place(&walk, &place); site.depth++) {
        site.after_gap[site.depth] = skip_to_name(&walk, &place);
        if (starts_program_or_thread(&place))
            break;
        site.places[site.depth] = place;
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
        if (a->after_gap[i] != b->after_gap[i] || !same_function(&a->places[i], &b->places[i]))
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
    if (*(enum amount_order *)order == BY_BYTES)
        return by_bytes ? by_bytes : by_blocks;
    return by_blocks ? by_blocks : by_bytes;
}

GPtrArray *call_sites_from(const GArray *sites, enum amount_order order, const struct trace *trace,
                           struct symbols *symbols)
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
