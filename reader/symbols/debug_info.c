#include "reader/symbols/debug_info.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "reader/symbols/line_sequences.h"
#include "reader/symbols/ranges.h"

/* Entries (DIEs) by the code that they describe. libdw's own look-ups either scan, or need
 * .debug_aranges, which clang leaves out. */
struct entry_index {
    GArray *entries; /* Dwarf_Die */
    GArray *ranges;  /* of indexes into `entries` */
    /* The linker moves code that it discards or merges to address 0, so each end is a size. */
    GArray *discarded;
    uint64_t discarded_end; /* of the longest */
    bool is_split;          /* the entries are from a .dwo or .dwp */
};

struct debug_info {
    Dwarf *dwarf, *shared;
    const char *path;
    struct entry_names *names;
    GHashTable *c_functions; /* a set of names, or NULL until needed */
    struct entry_index *units;
    GHashTable *functions; /* a unit's Dwarf_CU -> struct entry_index, built at first use */
    GArray *sequences;     /* see line_sequence_starts() */
};

static struct entry_index *index_new(void)
{
    struct entry_index *index = g_new0(struct entry_index, 1);
    index->entries = g_array_new(false, false, sizeof(Dwarf_Die));
    index->ranges = ranges_new();
    index->discarded = ranges_new();
    return index;
}

static void index_free(void *data)
{
    struct entry_index *index = data;
    g_array_unref(index->entries);
    g_array_unref(index->ranges);
    g_array_unref(index->discarded);
    g_free(index);
}

static void index_add(struct entry_index *index, Dwarf_Die *entry)
{
    bool has_code = false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        if (start >= end)
            continue;
        has_code = true;
        ranges_add(start ? index->ranges : index->discarded, start, end, index->entries->len);
        if (start == 0)
            index->discarded_end = MAX(index->discarded_end, end);
    }
    if (has_code)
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
        .path = file->path,
        .names = entry_names_new(),
        .units = index_new(),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, index_free),
        .sequences = line_sequence_starts(file, dwarf),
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
    g_array_unref(info->sequences);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    entry_names_free(info->names);
    g_clear_pointer(&info->c_functions, g_hash_table_unref);
    g_free(info);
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

static const char *split_file_name(Dwarf_Die *unit)
{
    const char *name = entry_text(unit, DW_AT_dwo_name);
    return name ? name : entry_text(unit, DW_AT_GNU_dwo_name);
}

/* With -gsplit-dwarf, a unit's functions are in a .dwo file, or in the binary's .dwp (read since
 * libdw 0.191). libdw opens those itself, and would wait for ever on a FIFO. */
static bool open_split_unit(const struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *split)
{
    const char *name = split_file_name(unit);
    const char *folder = entry_text(unit, DW_AT_comp_dir);
    if (!name)
        return false;
    g_autofree char *home = g_path_get_dirname(info->path);
    g_autofree char *package = g_strconcat(info->path, ".dwp", NULL);
    if (is_special_file("/", ".", package) || is_special_file(home, ".", name) ||
        (folder && is_special_file(home, folder, name)))
        return false;
    return dwarf_cu_info(unit->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 && split->addr;
}

static void index_functions(struct entry_index *index, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_ENTRY || dwarf_child(parent, &child) != 0)
        return;
    do {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            index_add(index, &child);
        if (entry_is_scope(&child))
            index_functions(index, &child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static const struct entry_index *functions_of(struct debug_info *info, Dwarf_Die *unit)
{
    struct entry_index *index = g_hash_table_lookup(info->functions, unit->cu);
    if (index)
        return index;
    Dwarf_Die split;
    index = index_new();
    index->is_split = open_split_unit(info, unit, &split);
    index_functions(index, index->is_split ? &split : unit, 0);
    ranges_sort(index->ranges);
    g_hash_table_insert(info->functions, unit->cu, index);
    return index;
}

/* Finds the call that was inlined directly into `scope` at `address`. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *found)
{
    Dwarf_Die child;
    if (depth > DEEPEST_ENTRY || dwarf_child(scope, &child) != 0)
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

/* Without a unit's entries, as when its .dwo is missing, only the lines are left. One from another
 * file than the function's own is in something inlined, and must not pass for the function's. */
static void tell_inlined_by_file(Dwarf_Die *unit, uint64_t start, GArray *places)
{
    struct source_place *inner = &g_array_index(places, struct source_place, 0);
    struct source_place outer = {.folder = inner->folder, .file = line_sequence_file(unit, start)};
    if (!inner->file || !outer.file || g_str_equal(inner->file, outer.file))
        return;
    inner->function = "[inlined code]";
    g_array_append_val(places, outer);
}

uint64_t debug_info_function_start(struct debug_info *info, uint64_t address)
{
    const struct range *unit = ranges_find(info->units->ranges, address);
    const struct range *function =
        unit ? ranges_find(functions_of(info, index_entry(info->units, unit))->ranges, address)
             : NULL;
    return function ? function->start : 0;
}

void debug_info_find(struct debug_info *info, uint64_t address, uint64_t start, GArray *places)
{
    g_assert(places->len == 0);
    const struct range *unit_range = ranges_find(info->units->ranges, address);
    if (!unit_range)
        return;
    Dwarf_Die *unit = index_entry(info->units, unit_range);
    const struct entry_index *functions = functions_of(info, unit);
    const struct range *function = ranges_find(functions->ranges, address);

    const struct source_place blank = {.folder = entry_text(unit, DW_AT_comp_dir)};
    struct source_place place = blank;
    if (function) {
        Dwarf_Die scope = *index_entry(functions, function);
        place.result = result_type_of(&scope);
        for (int depth = 0; find_inlined(&scope, address, depth, &scope); depth++) {
            set_call_site(&place, unit, &scope);
            g_array_prepend_val(places, place);
            place = blank;
            place.function = entry_names_find(info->names, &scope);
            place.omission = entry_names_omission(info->names, &scope);
            place.result = result_type_of(&scope);
        }
    }
    if (!function && !functions->is_split && split_file_name(unit))
        place.omission = OMITS_INLINED;
    /* libdw sorts a unit's lines by address, which mixes those of discarded code in. */
    if (address > functions->discarded_end)
        set_line(&place, unit, address);
    g_array_prepend_val(places, place);
    if (!function && start)
        tell_inlined_by_file(unit, start, places);
}

/* An inline function that every unit has may be described at the one address in all of them. */
enum { MOST_UNITS = 16 };

static void describe(struct debug_info *info, const struct entry_index *index, Dwarf_Die *entry,
                     GArray *functions)
{
    struct described_function function = {
        .name = entry_names_find(info->names, entry),
        .unit = entry->cu,
        .language = entry_language(entry),
        .is_artificial = dwarf_hasattr_integrate(entry, DW_AT_artificial),
        .is_split = index->is_split,
    };
    if (function.name && *function.name)
        g_array_append_val(functions, function);
}

void debug_info_list_functions(struct debug_info *info, uint64_t address, GArray *functions)
{
    const GArray *units = info->units->ranges;
    const struct range *unit = ranges_find(units, address);
    for (int i = 0; unit && i < MOST_UNITS; i++, unit = ranges_find_next(units, address, unit)) {
        const struct entry_index *index = functions_of(info, index_entry(info->units, unit));
        const struct range *range = ranges_find(index->ranges, address);
        for (const struct range *innermost = range; range && range->start == innermost->start;
             range = ranges_find_next(index->ranges, address, range))
            describe(info, index, index_entry(index, range), functions);
    }
}

static void add_of_size(GArray *entries, const struct entry_index *index, const GArray *ranges,
                        uint64_t size)
{
    for (guint i = 0; i < ranges->len; i++) {
        const struct range *range = &g_array_index(ranges, struct range, i);
        if (range->end - range->start == size)
            g_array_append_vals(entries, index_entry(index, range), 1);
    }
}

/* Those that lost their address, have the size of the code, and are declared where its rows begin.
 * Returns whether they account for all of the unit's sequences there. */
static bool list_merged_of_unit(struct debug_info *info, Dwarf_Die *unit, uint64_t start,
                                GArray *functions)
{
    const struct entry_index *index = functions_of(info, unit);
    uint64_t end = start;
    unsigned sequences = line_sequence_count(unit, start, &end);
    g_autoptr(GArray) rivals = g_array_new(false, false, sizeof(Dwarf_Die));
    add_of_size(rivals, index, index->discarded, end - start);
    guint candidates = rivals->len, before = functions->len;
    add_of_size(rivals, index, index->ranges, end - start);
    for (guint i = 0; i < candidates; i++) {
        Dwarf_Die *candidate = &g_array_index(rivals, Dwarf_Die, i);
        if (line_sequence_may_open(unit, start, candidate, rivals))
            describe(info, index, candidate, functions);
    }
    return functions->len - before + (ranges_find(index->ranges, start) != NULL) >= sequences;
}

bool debug_info_list_merged(struct debug_info *info, uint64_t start, GArray *functions)
{
    const struct range *sequence = ranges_find(info->sequences, start);
    if (!sequence || !ranges_find_next(info->sequences, start, sequence))
        return true;
    bool are_all_named = true;
    for (int i = 0; sequence && i < MOST_UNITS; i++) {
        uint64_t offset = sequence->value;
        Dwarf_Die unit;
        if (dwarf_offdie(info->dwarf, offset, &unit))
            are_all_named &= list_merged_of_unit(info, &unit, start, functions);
        while (sequence && sequence->value == offset)
            sequence = ranges_find_next(info->sequences, start, sequence);
    }
    return are_all_named && !sequence;
}

static GHashTable *list_c_functions(Dwarf *dwarf)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    Dwarf_Die top, child;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        if (entry_language(&top) != ENTRY_IN_C || dwarf_child(&top, &child) != 0)
            continue;
        do {
            bool is_definition =
                dwarf_tag(&child) == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration);
            const char *name = is_definition ? entry_text(&child, DW_AT_name) : NULL;
            if (name)
                g_hash_table_add(names, (void *)name);
        } while (dwarf_siblingof(&child, &child) == 0);
    }
    return names;
}

bool debug_info_defines_in_c(struct debug_info *info, const char *name)
{
    if (!info->c_functions)
        info->c_functions = list_c_functions(info->dwarf);
    return g_hash_table_contains(info->c_functions, name);
}
