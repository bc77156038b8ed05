#include "reader/symbols/function_names.h"

#include "reader/symbols/demangle.h"
#include "reader/symbols/short_name.h"

enum { MOST_NAMES_JOINED = 8 };
static const char others[] = "[others]";

static void add_name(GPtrArray *names, const char *raw)
{
    g_autofree char *name = readable_name(raw);
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(&name));
}

/* The ways in which C libraries give a function a second name. */
static bool looks_like_alias(const struct function_symbol *other, const char *first)
{
    if (is_mangled(other->name))
        return strchr(other->name, '@') != NULL;
    return other->weak || strchr(other->name, '@') || g_str_has_prefix(other->name, "__") ||
           strspn(other->name, "_") > strspn(first, "_") || g_str_has_suffix(other->name, "64");
}

static void add_symbols(GPtrArray *names, const GArray *symbols)
{
    const struct function_symbol *all = (const struct function_symbol *)symbols->data;
    for (guint i = 0; i < symbols->len && names->len <= MOST_NAMES_JOINED; i++)
        if (i == 0 || !looks_like_alias(&all[i], all[0].name))
            add_name(names, all[i].name);
}

/* An alias has no definition of its own. The most public name stays unless two have one. */
static void drop_undefined(GPtrArray *names, struct debug_info *info)
{
    guint defined = 0;
    for (guint i = 0; i < names->len; i++)
        defined += debug_info_defines_in_c(info, names->pdata[i]);
    for (guint i = names->len; i-- > 0;)
        if (defined < 2 ? i > 0 : !debug_info_defines_in_c(info, names->pdata[i]))
            g_ptr_array_remove_index(names, i);
}

/* DWARF spells a name that is not mangled in its own way, so only paths can be compared. */
static gboolean has_same_path(const void *left, const void *right)
{
    g_autofree char *a = function_short_name(left);
    g_autofree char *b = function_short_name(right);
    return g_str_equal(a, b) || (strstr(a, "{lambda") && strstr(b, "{lambda"));
}

/* A linker may drop the symbol of a function that it merges, and leave its DWARF. Of the described
 * functions, up to `with_symbols` are among the names already, perhaps in another spelling. */
static void add_described(GPtrArray *names, const GArray *described, guint with_symbols)
{
    for (guint i = 0; i < described->len && names->len <= MOST_NAMES_JOINED; i++) {
        const char *name = g_array_index(described, struct described_function, i).name;
        if (with_symbols && !is_mangled(name) &&
            g_ptr_array_find_with_equal_func(names, name, has_same_path, NULL))
            with_symbols--;
        else
            add_name(names, name);
    }
}

/* An inline function is described once in each unit; lambdas of one unit may share a name. */
static bool are_all_one(const GArray *described)
{
    const struct described_function *all = (const struct described_function *)described->data;
    for (guint i = 1; i < described->len; i++)
        if (!g_str_equal(all[i].name, all[0].name) || all[i].unit == all[i - 1].unit)
            return false;
    return true;
}

static GPtrArray *names_in_place(struct debug_info *info, uint64_t address, const GArray *symbols)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) described = g_array_new(false, false, sizeof(struct described_function));
    if (info)
        debug_info_list_functions(info, address, described);
    add_symbols(names, symbols);
    if (!described->len)
        return names;

    const struct described_function *first = (const struct described_function *)described->data;
    if (first->language == ENTRY_IN_ASSEMBLY && names->len) {
        g_ptr_array_set_size(names, 1); /* each label of a routine is described as a function */
        return names;
    }
    if (first->language == ENTRY_IN_C && !first->is_split && names->len > 1)
        drop_undefined(names, info);
    /* Symbols such as "MAIN__" and "solve_" are the compiler's; the source has other names. */
    if (first->language == ENTRY_IN_FORTRAN && !first->is_artificial && names->len == 1)
        g_ptr_array_set_size(names, 0);
    if (!names->len || !are_all_one(described))
        add_described(names, described, names->len);
    return names;
}

GPtrArray *function_names_at(struct debug_info *info, uint64_t address, uint64_t start,
                             const GArray *symbols)
{
    GPtrArray *names = names_in_place(info, address, symbols);
    g_autoptr(GArray) merged = g_array_new(false, false, sizeof(struct described_function));
    bool are_all_named = !info || debug_info_list_merged(info, start, merged);
    add_described(names, merged, MAX(names->len, 1) - 1);
    if (!are_all_named && names->len == 1)
        g_ptr_array_add(names, g_strdup(others));
    return names;
}

char *function_names_join(const GPtrArray *names)
{
    if (!names->len)
        return NULL;
    GString *text = g_string_new(names->pdata[0]);
    for (guint i = 1; i < MIN(names->len, MOST_NAMES_JOINED); i++)
        g_string_append_printf(text, NAME_ALTERNATIVE "%s", (const char *)names->pdata[i]);
    if (names->len > MOST_NAMES_JOINED)
        g_string_append_printf(text, NAME_ALTERNATIVE "%s", others);
    return g_string_free(text, false);
}
