#include "reader/symbols/entry_names.h"

#include <dwarf.h>
#include <glib.h>

#include "reader/symbols/demangle.h"

/* Entries are keyed by Dwarf_Die.addr, which is unique across split and shared files too. */
struct entry_names {
    GHashTable *parents; /* entry -> its scope's. A unit is read once, and then maps to NULL */
    GHashTable *built;   /* entry -> char */
    GHashTable *flat;    /* a unit -> whether it describes no scopes */
};

struct entry_names *entry_names_new(void)
{
    struct entry_names *names = g_new(struct entry_names, 1);
    names->parents = g_hash_table_new(NULL, NULL);
    names->built = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    names->flat = g_hash_table_new(NULL, NULL);
    return names;
}

void entry_names_free(struct entry_names *names)
{
    g_hash_table_unref(names->parents);
    g_hash_table_unref(names->built);
    g_hash_table_unref(names->flat);
    g_free(names);
}

const char *entry_text(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &found));
}

bool entry_is_scope(Dwarf_Die *entry)
{
    int tag = dwarf_tag(entry);
    return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
           tag == DW_TAG_module || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type;
}

static bool follow(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr(entry, attribute, &found), entry) != NULL;
}

/* The entry that stands where the source declares it. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    enum { LONGEST_CHAIN = 16 };
    for (int i = 0; i < LONGEST_CHAIN; i++)
        if (!follow(&entry, DW_AT_abstract_origin) && !follow(&entry, DW_AT_specification) &&
            !follow(&entry, DW_AT_signature))
            break;
    return entry;
}

enum entry_language entry_language(Dwarf_Die *entry)
{
    /* After link-time optimisation, only the declaration is in a unit of its own language. */
    Dwarf_Die declaration = declaration_of(*entry), unit;
    switch (dwarf_diecu(&declaration, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
    case DW_LANG_C:
    case DW_LANG_C89:
    case DW_LANG_C99:
    case DW_LANG_C11:
        return ENTRY_IN_C;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
        return ENTRY_IN_FORTRAN;
    case DW_LANG_Mips_Assembler: /* what every assembler says */
        return ENTRY_IN_ASSEMBLY;
    default:
        return ENTRY_IN_OTHER;
    }
}

/* `named` is the nearest scope with a place in names, or NULL at a unit's top. */
static void note_parents(GHashTable *parents, Dwarf_Die *scope, void *named, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_ENTRY || dwarf_child(scope, &child) != 0)
        return;
    do {
        if (!entry_is_scope(&child))
            continue;
        if (named)
            g_hash_table_insert(parents, child.addr, named);
        bool is_block = dwarf_tag(&child) == DW_TAG_lexical_block;
        note_parents(parents, &child, is_block ? named : child.addr, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

/* libdw's dwarf_getscopes_die() would read the whole unit for each entry. */
static bool find_parent(struct entry_names *names, Dwarf_Die *entry, Dwarf_Die *parent)
{
    Dwarf_Die unit;
    if (!dwarf_diecu(entry, &unit, NULL, NULL))
        return false;
    if (g_hash_table_insert(names->parents, unit.addr, NULL))
        note_parents(names->parents, &unit, NULL, 0);
    void *found = g_hash_table_lookup(names->parents, entry->addr);
    return found && dwarf_die_addr_die(dwarf_cu_getdwarf(entry->cu), found, parent);
}

/* In C, a linkage name is an internal alias. */
static const char *mangled_name(Dwarf_Die *entry)
{
    const char *linkage = entry_text(entry, DW_AT_linkage_name);
    if (!linkage)
        linkage = entry_text(entry, DW_AT_MIPS_linkage_name);
    return linkage && is_mangled(linkage) ? linkage : NULL;
}

/* Spelt as the demangler does, as far as DWARF allows. */
static void append_path(struct entry_names *names, GString *path, Dwarf_Die entry, int depth)
{
    Dwarf_Die declaration = declaration_of(entry), parent;
    const char *mangled = dwarf_tag(&entry) == DW_TAG_subprogram ? mangled_name(&entry) : NULL;
    if (mangled) {
        g_autofree char *readable = readable_name(mangled);
        g_string_append(path, readable);
        return;
    }
    if (depth < DEEPEST_ENTRY && find_parent(names, &declaration, &parent)) {
        append_path(names, path, parent, depth + 1);
        g_string_append(path, "::");
    }
    const char *name = entry_text(&entry, DW_AT_name);
    if (!name)
        name = entry_text(&declaration, DW_AT_name);
    if (name && dwarf_tag(&entry) == DW_TAG_module && entry_language(&entry) == ENTRY_IN_FORTRAN)
        g_string_append_len(path, name, (gssize)strcspn(name, SUBMODULE_MARK));
    else if (name)
        g_string_append(path, name);
    else if (dwarf_tag(&entry) == DW_TAG_namespace)
        g_string_append(path, "(anonymous namespace)");
    else
        g_string_append(path, "{unnamed type}");
}

const char *entry_names_find(struct entry_names *names, Dwarf_Die *function)
{
    const char *mangled = mangled_name(function);
    const char *name = entry_text(function, DW_AT_name);
    if (mangled || !name || entry_language(function) == ENTRY_IN_C)
        return mangled ? mangled : name;

    void *key = declaration_of(*function).addr;
    if (!g_hash_table_contains(names->built, key)) {
        GString *path = g_string_new(NULL);
        append_path(names, path, *function, 0);
        g_string_replace(path, "{unnamed type}::operator()", "{lambda}::operator()", 0);
        g_hash_table_insert(names->built, key, g_string_free(path, false));
    }
    return g_hash_table_lookup(names->built, key);
}

/* -g1 and -gline-tables-only describe no types or namespaces, and put every function at the top. */
static bool is_flat(Dwarf_Die *unit)
{
    Dwarf_Die child;
    for (int end = dwarf_child(unit, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_variable && tag != DW_TAG_imported_unit &&
            tag != DW_TAG_dwarf_procedure)
            return false;
    }
    return true;
}

enum omission entry_names_omission(struct entry_names *names, Dwarf_Die *function)
{
    if (mangled_name(function) || entry_language(function) == ENTRY_IN_C)
        return OMITS_NOTHING;
    Dwarf_Die declaration = declaration_of(*function), unit;
    if (!dwarf_diecu(&declaration, &unit, NULL, NULL))
        return OMITS_SCOPE;
    if (!g_hash_table_contains(names->flat, unit.addr))
        g_hash_table_insert(names->flat, unit.addr, GINT_TO_POINTER(is_flat(&unit)));
    return g_hash_table_lookup(names->flat, unit.addr) ? OMITS_SCOPE : OMITS_SIGNATURE;
}
