#include "reader/analyses/code/namesakes.h"

#include <inttypes.h>

#include "reader/symbols/short_name.h"

/* How much a label says. Each step of WITH_FILE adds a folder. */
enum {
    PLAIN,
    WITH_PARAMETERS,
    WITH_FILE,
    WITH_LINE = WITH_FILE + MOST_TELLING_COMPONENTS,
    WITH_NUMBER
};

/* Labels compete within a module, or within one of these. */
enum { SCRIPTS = INT32_MAX, USERS_SCRIPTS = SCRIPTS - 1, MODULES = SCRIPTS - 2 };

struct namesakes {
    GHashTable *owners; /* a label -> the function that has it, or NULL if several wanted it */
    GStringChunk *labels;
};

struct namesakes *namesakes_new(struct owner *owner)
{
    struct namesakes *namesakes = owned_new(owner, struct namesakes);
    namesakes->owners = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL);
    namesakes->labels = own(owner, g_string_chunk_new(1024), (GDestroyNotify)g_string_chunk_free);
    return namesakes;
}

/* The bracket that opens the function's own parameters, or NULL. */
static const char *find_parameters(const char *name)
{
    const char *found = NULL;
    for (const char *at = after_return_type(name); *at && *at != ')';) {
        size_t skipped = operator_length(at, name);
        if (!skipped && *at == '(')
            found = at;
        else if (*at == ':')
            found = NULL;
        at = skipped ? at + skipped : strchr("(<[{", *at) ? after_brackets(at) : at + 1;
    }
    return found;
}

static void append_parameters(GString *label, const char *name)
{
    const char *open = strstr(name, NAME_ALTERNATIVE) ? NULL : find_parameters(name);
    const char *end = open ? after_brackets(open) : NULL;
    if (!open || end[-1] != ')')
        return;
    /* They are shortened as a template's arguments are. */
    g_autofree char *as_template = g_strdup_printf("f<%.*s>", (int)(end - open - 2), open + 1);
    g_autofree char *list = function_label(as_template);
    if (g_str_has_prefix(list, "f<") && g_str_has_suffix(list, ">"))
        g_string_append_printf(label, "(%.*s)%.*s", (int)strlen(list) - 3, list + 2,
                               (int)strcspn(end, ")"), end);
}

static char *module_label_at(const struct code *module, unsigned detail)
{
    if (detail <= WITH_FILE || !module->place.module)
        return g_strdup(module->plain_label);
    return g_strdup(detail >= WITH_LINE ? module->place.module->path
                                        : code_file_ending(module, detail - WITH_FILE + 1));
}

static char *label_at(const struct code *function, unsigned detail)
{
    if (code_is_module(function))
        return module_label_at(function, detail);
    const struct place *place = &function->place;
    const char *file = place->location.file;
    GString *label = g_string_new(function->plain_label);
    if (detail >= WITH_PARAMETERS && !g_str_equal(function->name, function->plain_label))
        append_parameters(label, function->name);
    if (detail == WITH_NUMBER && !file) {
        g_string_append_printf(label, " (+0x%" PRIx64 ")", place->function_offset);
    } else if (detail == WITH_NUMBER) {
        g_autofree char *whole = g_strconcat(file, function->name, NULL);
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_MD5, whole, -1);
        g_string_append_printf(label, " (#%.4s)", hash);
    } else if (detail == WITH_LINE && code_is_in_script_file(function)) {
        g_string_append_printf(label, " (%s:%" PRIu64 ")", code_file_ending(function, 1),
                               place->function_offset);
    } else if (detail >= WITH_FILE && detail < WITH_LINE && file) {
        g_string_append_printf(label, " (%s)", code_file_ending(function, detail - WITH_FILE + 1));
    }
    return g_string_free(label, false);
}

/* Makes `function` the label's owner if it is the first to want it, and else leaves it without one.
 * Returns whether it was. `*rival` is the function that has lost the label, or NULL. */
static bool want_label(struct namesakes *namesakes, uint32_t scope, unsigned detail,
                       const char *label, struct code *function, void **rival)
{
    char *key = g_strdup_printf("%" PRIu32 " %u %s", scope, detail, label);
    *rival = NULL;
    bool is_first = !g_hash_table_lookup_extended(namesakes->owners, key, NULL, rival);
    g_hash_table_insert(namesakes->owners, key, is_first ? function : NULL);
    return is_first;
}

/* Views name a native function's module, but each script is a module of its own. */
static uint32_t scope_of(const struct code *code)
{
    if (code_is_module(code))
        return MODULES;
    return code_is_in_script_file(code) ? SCRIPTS : code->at[GRAIN_MODULE]->id;
}

/* Gives it the shortest label, from `detail` on, that no other function has wanted. */
static void claim_label(struct namesakes *namesakes, struct code *function, unsigned detail)
{
    g_autofree char *label = label_at(function, detail);
    uint32_t scope = scope_of(function);
    void *rival;
    /* Only the libraries' functions give way to the user's, whose `main` is never the only one. */
    if (scope == SCRIPTS && function->rank == RANK_USERS && detail == PLAIN) {
        want_label(namesakes, SCRIPTS, detail, label, NULL, &rival);
        if (rival)
            claim_label(namesakes, rival, detail + 1);
        scope = USERS_SCRIPTS;
    }
    if (detail == WITH_NUMBER || want_label(namesakes, scope, detail, label, function, &rival)) {
        function->label =
            detail ? g_string_chunk_insert(namesakes->labels, label) : function->plain_label;
        g_autofree char *name =
            detail >= WITH_FILE && scope != MODULES ? label_at(function, WITH_PARAMETERS) : NULL;
        function->place_in_label = name ? function->label + strlen(name) : NULL;
        return;
    }
    if (rival)
        claim_label(namesakes, rival, detail + 1);
    claim_label(namesakes, function, detail + 1);
}

void namesakes_add(struct namesakes *namesakes, struct code *function)
{
    claim_label(namesakes, function, PLAIN);
}
