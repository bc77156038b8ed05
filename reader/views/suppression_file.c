#include "reader/views/suppression_file.h"

#include "reader/base/containers.h"

/* What a pattern cannot say literally, or a line cannot hold, becomes a wildcard. */
static char *literal_pattern(const char *start, const char *text)
{
    GString *pattern = g_string_new(start);
    for (; *text; text++) {
        bool is_plain = g_ascii_isprint(*text) && !strchr("$#^", *text);
        g_string_append_c(pattern, is_plain ? *text : '*');
    }
    g_string_append_c(pattern, '$');
    return g_string_free(pattern, false);
}

/* A rule for a function covers all that it calls. So the one that starts a program or a thread,
 * which calls everything, is named by the very place; as is one that has no name. */
static char *pattern_for(struct folding *folding, uint32_t stack)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    folded_path(folding, stack, GRAIN_LINE, path);
    const struct code *code = NULL;
    guint next = 0;
    while (!code && next < path->len) {
        const struct code *line = path->pdata[next++];
        code = line->place.module || line->place.location.file ? line : NULL;
    }
    if (!code)
        return NULL;
    if (code->place.location.function && next < path->len)
        return literal_pattern("^", code->place.location.function);
    g_autofree char *place = suppression_place(&code->place);
    return literal_pattern("^", place);
}

static void add_sites(GHashTable *rules, struct folding *folding, const GArray *sites)
{
    FOR_EACH (const struct site, site, sites) {
        g_autofree char *pattern = pattern_for(folding, site->stack);
        if (!pattern)
            continue;
        if (!g_hash_table_contains(rules, pattern))
            g_hash_table_insert(rules, g_strdup(pattern), g_new0(struct amount, 1));
        amount_add(g_hash_table_lookup(rules, pattern), site->amount);
    }
}

unsigned print_suppressions(struct output *out, struct analysis *analysis,
                            const struct verdict *verdict)
{
    g_autoptr(GHashTable) rules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (enum limit limit = LIMIT_LEAKED; limit <= LIMIT_LIVE; limit++) {
        const GArray *findings = verdict->by_limit[limit].findings;
        FOR_EACH (const struct finding, finding, findings) {
            const struct profile *sites = finding->sites;
            if (sites) {
                add_sites(rules, analysis_folding(analysis), sites->main.sites);
                add_sites(rules, analysis_folding(analysis), sites->unjoined.sites);
            }
        }
    }
    /* In an order that stays, for a file that is kept with the code. */
    g_autoptr(GList) patterns = g_list_sort(g_hash_table_get_keys(rules), (GCompareFunc)strcmp);
    output_text(out,
                "# The leaks that 'tracereader check' found. Give this file to --suppressions.\n");
    /* The file may replace one that was given, whose rules still hide their leaks. */
    const GPtrArray *given = analysis->settings.suppressions;
    for (unsigned rule = 0; given && rule < given->len; rule++)
        output_printf(out, "leak:%s\n", (const char *)given->pdata[rule]);
    for (const GList *link = patterns; link; link = link->next) {
        const struct amount *amount = g_hash_table_lookup(rules, link->data);
        output_printf(out, "\n# %s\nleak:%s\n", format_amount(&leaks_metric, *amount).text,
                      (const char *)link->data);
    }
    return g_hash_table_size(rules);
}
