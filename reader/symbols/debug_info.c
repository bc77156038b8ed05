#include "reader/symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "reader/symbols/demangle.h"
#include "reader/symbols/ranges.h"

enum { DEEPEST_NESTING = 256 };

/* Entries (DIEs) by the code that they describe. libdw's own look-ups either scan, or need
 * .debug_aranges, which clang leaves out. */
struct entry_index {
    GArray *entries; /* Dwarf_Die */
    GArray *ranges;  /* of indexes into `entries` */
    /* The linker moves code that it discards to address 0. This is where the longest piece ends. */
    uint64_t discarded_end;
};

struct debug_info {
    Dwarf *dwarf, *shared;
    char *home; /* the file's folder */
    struct entry_index *units;
    GHashTable *functions; /* a unit's number -> struct entry_index, built at first use */
};

static struct entry_index *index_new(void)
{
    struct entry_index *index = g_new0(struct entry_index, 1);
    index->entries = g_array_new(false, false, sizeof(Dwarf_Die));
    index->ranges = ranges_new();
    return index;
}

static void index_free(void *data)
{
    struct entry_index *index = data;
    g_array_unref(index->entries);
    g_array_unref(index->ranges);
    g_free(index);
}

static void index_add(struct entry_index *index, Dwarf_Die *entry)
{
    guint ranges_before = index->ranges->len;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        if (start == 0)
            index->discarded_end = MAX(index->discarded_end, end);
        else if (start < end)
            ranges_add(index->ranges, start, end, index->entries->len);
    }
    if (index->ranges->len > ranges_before)
        g_array_append_val(index->entries, *entry);
}

static Dwarf_Die *index_entry(const struct entry_index *index, const struct range *range)
{
    return &g_array_index(index->entries, Dwarf_Die, range->value);
}

static Dwarf *open_dwarf(struct elf_file *file)
{
    elf_file_prepare_dwarf(file);
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

struct debug_info *debug_info_new(struct elf_file *file, struct elf_file *shared)
{
    Dwarf *dwarf = open_dwarf(file);
    if (!dwarf)
        return NULL;
    struct debug_info *info = g_new(struct debug_info, 1);
    *info = (struct debug_info){
        .dwarf = dwarf,
        .shared = shared ? open_dwarf(shared) : NULL,
        .home = g_path_get_dirname(file->path),
        .units = index_new(),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, index_free),
    };
    if (info->shared)
        dwarf_setalt(dwarf, info->shared);

    Dwarf_Die entry;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            index_add(info->units, &entry);
    ranges_sort(info->units->ranges);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    g_hash_table_unref(info->functions);
    index_free(info->units);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    g_free(info->home);
    g_free(info);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool read_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static bool is_special_file(const char *home, const char *folder, const char *name)
{
    g_autofree char *start = g_canonicalize_filename(folder, home);
    g_autofree char *path = g_build_filename(g_path_is_absolute(name) ? "/" : start, name, NULL);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* With -gsplit-dwarf, a unit's functions are in a .dwo file. libdw opens that itself, beside the
 * binary or where it was compiled, and would wait for ever on a FIFO. */
static bool open_split_unit(const struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *split)
{
    const char *name = text_of(unit, DW_AT_dwo_name);
    if (!name)
        name = text_of(unit, DW_AT_GNU_dwo_name);
    const char *folder = text_of(unit, DW_AT_comp_dir);
    if (!name || is_special_file(info->home, ".", name) ||
        (folder && is_special_file(info->home, folder, name)))
        return false;
    return dwarf_cu_info(unit->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 && split->addr;
}

static void index_functions(struct entry_index *index, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
            index_add(index, &child);
            G_GNUC_FALLTHROUGH;
        case DW_TAG_class_type:
        case DW_TAG_lexical_block:
        case DW_TAG_module:
        case DW_TAG_namespace:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            index_functions(index, &child, depth + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
}

static const struct entry_index *functions_of(struct debug_info *info, const struct range *range)
{
    void *key = GSIZE_TO_POINTER(range->value);
    struct entry_index *index = g_hash_table_lookup(info->functions, key);
    if (index)
        return index;
    Dwarf_Die *unit = index_entry(info->units, range);
    Dwarf_Die split;
    index = index_new();
    index_functions(index, open_split_unit(info, unit, &split) ? &split : unit, 0);
    ranges_sort(index->ranges);
    g_hash_table_insert(info->functions, key, index);
    return index;
}

/* Finds the call that was inlined directly into `scope` at `address`. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *found)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) == 1) {
            *found = child;
            return true;
        }
        /* A block's own ranges are not asked: gcc's do not always cover what is within. */
        if (tag == DW_TAG_lexical_block && find_inlined(&child, address, depth + 1, found))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

/* A mangled name has the scope and the arguments. In C, a linkage name is an internal alias. */
static const char *function_name(Dwarf_Die *function)
{
    const char *linkage = text_of(function, DW_AT_linkage_name);
    if (!linkage)
        linkage = text_of(function, DW_AT_MIPS_linkage_name);
    return linkage && is_mangled(linkage) ? linkage : text_of(function, DW_AT_name);
}

static void set_call_site(struct source_place *place, Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;
    if (read_number(inlined, DW_AT_call_file, &file) && dwarf_getsrcfiles(unit, &files, NULL) == 0)
        place->file = dwarf_filesrc(files, file, NULL, NULL);
    if (place->file && read_number(inlined, DW_AT_call_line, &line))
        place->line = line;
}

static void set_line(struct source_place *place, Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        place->file = dwarf_linesrc(row, NULL, NULL);
        place->line = line;
    }
}

uint64_t debug_info_find(struct debug_info *info, uint64_t address, GArray *places)
{
    const struct range *unit_range = ranges_find(info->units->ranges, address);
    if (!unit_range)
        return 0;
    Dwarf_Die *unit = index_entry(info->units, unit_range);
    const struct entry_index *functions = functions_of(info, unit_range);
    const struct range *function = ranges_find(functions->ranges, address);

    const struct source_place blank = {.folder = text_of(unit, DW_AT_comp_dir)};
    struct source_place place = blank;
    guint innermost = places->len;
    if (function) {
        Dwarf_Die scope = *index_entry(functions, function);
        place.function = function_name(&scope);
        for (int depth = 0; find_inlined(&scope, address, depth, &scope); depth++) {
            set_call_site(&place, unit, &scope);
            g_array_insert_val(places, innermost, place);
            place = blank;
            place.function = function_name(&scope);
        }
    }
    /* libdw sorts a unit's lines by address, which mixes those of discarded code in. */
    if (address > functions->discarded_end)
        set_line(&place, unit, address);
    g_array_insert_val(places, innermost, place);
    return function ? function->start : 0;
}
