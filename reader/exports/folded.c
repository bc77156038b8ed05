/* One line for each stack of functions: "main;parse;grow 4096". */
#include "reader/analyses/code/code_tree.h"
#include "reader/base/text.h"
#include "reader/exports/export.h"

/* The names that native functions of several modules have. */
static GHashTable *names_in_several_modules(const struct code_node *nodes, size_t count)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct code_node *node = nodes + 1; node < nodes + count; node++) {
        const struct code *code = node->code;
        if (code_is_in_script_file(code) || !code->place.location.function)
            continue;
        const struct code *known = g_hash_table_lookup(modules, code->name);
        if (known && known != code->at[GRAIN_MODULE])
            g_hash_table_add(names, code->name);
        g_hash_table_insert(modules, code->name, (void *)code->at[GRAIN_MODULE]);
    }
    return names;
}

/* A consumer merges equal names. The format has no escapes, so what would end one is replaced. */
static void append_name(GString *line, const struct code *code, GHashTable *in_several_modules)
{
    g_autoptr(GString) name = g_string_new(code->name);
    if (code->place_in_label)
        g_string_append(name, code->place_in_label);
    if (!code_is_in_script_file(code) && g_hash_table_contains(in_several_modules, code->name))
        g_string_append_printf(name, " (%s)", code->at[GRAIN_MODULE]->label);
    g_autofree char *safe = text_safe(name->str);
    g_string_append(line, g_strdelimit(safe, ";", ':'));
}

static void print_stack(struct output *out, const char *stack, uint64_t weight)
{
    if (!weight)
        return;
    output_text(out, stack);
    output_char(out, ' ');
    output_unsigned(out, weight);
    output_char(out, '\n');
}

static void print_tree(struct output *out, const struct code_node *root, size_t count,
                       enum amount_order order)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree size_t *lengths = g_new0(size_t, count); /* of each node's line */
    g_autoptr(GHashTable) in_several_modules = names_in_several_modules(root, count);
    print_stack(out, "[no stack]", amount_weight(root->self, order));
    for (const struct code_node *node = root->first_child; node;) {
        g_string_truncate(line, lengths[node->parent - root]);
        if (node->parent != root)
            g_string_append_c(line, ';');
        append_name(line, node->code, in_several_modules);
        lengths[node - root] = line->len;
        print_stack(out, line->str, amount_weight(node->self, order));

        if (node->first_child) {
            node = node->first_child;
            continue;
        }
        while (node != root && !node->next_sibling)
            node = node->parent;
        node = node->next_sibling;
    }
}

static bool write_folded(struct export_job *job, GError **error)
{
    struct profile *profile = export_read_profile(job, error);
    if (!profile)
        return false;
    struct tree_shape shape = {GRAIN_FUNCTION, TOP_DOWN, profile->metric->order, 0};
    size_t count;
    g_autofree struct code_node *root =
        code_tree_new(profile->main.sites, analysis_folding(job->analysis), shape, &count);
    print_tree(job->out, root, count, shape.order);
    if (profile->caveat)
        trace_note(job->trace, "%s", profile->caveat);
    profile_free(profile);
    return true;
}

const struct export_format folded_format = {
    .name = "folded",
    .summary = "A metric for flamegraph.pl and speedscope",
    .extensions = {".folded"},
    .options = EXPORT_TAKES_METRIC,
    .write = write_folded,
};
