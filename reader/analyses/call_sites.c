#include "reader/analyses/call_sites.h"

#include "reader/analyses/code/runtimes.h"
#include "reader/base/containers.h"

/* Moves from unnamed code to the nearest named caller, if that is close and in its module. */
static bool skip_to_name(struct code_walk *walk, const struct code **code)
{
    enum { LONGEST_GAP = 8 };
    if ((*code)->place.location.function || !(*code)->place.module)
        return false;
    struct code_walk ahead = *walk;
    const struct code *caller;
    for (int i = 0; i < LONGEST_GAP && (caller = next_code(&ahead)); i++) {
        if (caller->at[GRAIN_MODULE] != (*code)->at[GRAIN_MODULE])
            break;
        if (caller->place.location.function) {
            *walk = ahead;
            *code = caller;
            return true;
        }
    }
    return false;
}

/* Passes over what only carries a call back: the standard library's part, as for a closure or a
 * thread, and lambdas. A lambda stays if no function follows it, as where it is a thread's body. */
static bool skip_glue(struct folding *folding, struct code_walk *walk, const struct code **code)
{
    const struct code *first = *code;
    const struct code *lambda = NULL;
    struct code_walk after_lambda = *walk;
    for (; *code && !code_starts_program_or_thread(*code); *code = next_code(walk)) {
        if (folding_reason(folding, *code) == FOLDED_KNOWN)
            continue;
        if (!code_is_lambda(*code))
            return *code != first;
        if (!lambda) {
            lambda = *code;
            after_lambda = *walk;
        }
    }
    if (lambda) {
        *code = lambda;
        *walk = after_lambda;
    }
    return *code != first;
}

/* Makes the line on which the user's code called a library the site's first caller. */
static void add_users_line(struct call_site *site, struct folding *folding, struct code_walk *walk)
{
    enum { DEEPEST_LIBRARY = 64 };
    struct code_walk ahead = *walk;
    const struct code *code;
    for (int skipped = 0; skipped < DEEPEST_LIBRARY && (code = next_code(&ahead)); skipped++) {
        if (folding_is_users(folding, code)) {
            site->is_in_library = true;
            site->after_gap[site->depth] = skipped > 0;
            site->codes[site->depth++] = code;
            *walk = ahead;
            return;
        }
    }
}

static struct call_site call_site_of(struct folding *folding, uint32_t stack)
{
    struct code_walk walk = folded_walk(folding, stack, NULL);
    struct call_site site = {.codes = {next_code(&walk)}};
    if (!site.codes[0])
        return site;
    site.depth = 1;
    if (!folding_is_users(folding, site.codes[0]) && folding_stack_has_users(folding, stack))
        add_users_line(&site, folding, &walk);
    for (const struct code *code; site.depth < CALL_SITE_DEPTH && (code = next_code(&walk));
         site.depth++) {
        bool after_glue =
            !folding_reason(folding, site.codes[0]) && skip_glue(folding, &walk, &code);
        if (!code)
            break;
        site.after_gap[site.depth] = skip_to_name(&walk, &code) || after_glue;
        if (code_starts_program_or_thread(code))
            break;
        site.codes[site.depth] = code->at[GRAIN_FUNCTION];
    }
    return site;
}

static gboolean same_site(const void *left, const void *right)
{
    const struct call_site *a = left;
    const struct call_site *b = right;
    if (a->depth != b->depth)
        return false;
    for (unsigned i = 0; i < a->depth; i++)
        if (a->after_gap[i] != b->after_gap[i] || a->codes[i] != b->codes[i])
            return false;
    return true;
}

static guint hash_site(const void *key)
{
    const struct call_site *site = key;
    guint hash = 0;
    for (unsigned i = 0; i < site->depth; i++)
        hash = hash * 65599 + site->codes[i]->id;
    return hash;
}

static int compare_sites(const void *left, const void *right, void *order)
{
    return amount_compare((*(struct call_site *const *)left)->amount,
                          (*(struct call_site *const *)right)->amount, *(enum amount_order *)order);
}

GPtrArray *call_sites_from(const GArray *sites, enum amount_order order, struct folding *folding)
{
    GPtrArray *merged = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_site, same_site);
    FOR_EACH (const struct site, site, sites) {
        struct call_site key = call_site_of(folding, site->stack);
        struct call_site *entry = set_intern(known, &key, sizeof key);
        if (g_hash_table_size(known) > merged->len)
            g_ptr_array_add(merged, entry);
        amount_add(&entry->amount, site->amount);
    }
    g_ptr_array_sort_with_data(merged, compare_sites, &order);
    return merged;
}
