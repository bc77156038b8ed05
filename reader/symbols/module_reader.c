#include "reader/symbols/module_reader.h"

#include "reader/symbols/debug_info.h"
#include "reader/symbols/demangle.h"
#include "reader/symbols/function_names.h"
#include "reader/symbols/source_path.h"
#include "reader/symbols/symbol_table.h"
#include "reader/symbols/unwind_table.h"

enum { BINARY, DEBUG, EMBEDDED, SHARED, FILE_COUNT };

struct module_reader {
    struct elf_file *files[FILE_COUNT]; /* each may be NULL */
    struct unwind_table unwind;
    struct symbol_table *table;
    struct debug_info *info; /* or NULL */
    bool dwarf_was_not_saved;
    GStringChunk *strings;
    GHashTable *names;     /* the address of a name in the files -> its readable form */
    GHashTable *functions; /* a function's start -> its readable name */
};

struct module_reader *module_reader_new(struct search *search, const struct module *module,
                                        GStringChunk *strings)
{
    struct module_files found = search_module(search, module);
    struct module_reader *reader = g_new(struct module_reader, 1);
    *reader = (struct module_reader){
        .files = {found.binary, found.debug, found.embedded, found.shared},
        .dwarf_was_not_saved = found.dwarf_was_not_saved,
        .strings = strings,
        .names = g_hash_table_new(NULL, NULL),
        .functions = g_hash_table_new(NULL, NULL),
    };
    if (found.binary)
        reader->unwind = unwind_table_read(found.binary);
    reader->table = symbol_table_new(reader->files, SHARED);
    struct elf_file *dwarf = module_files_dwarf(&found);
    if (dwarf)
        reader->info = debug_info_new(dwarf, found.shared);
    for (int i = 0; i < FILE_COUNT; i++)
        elf_file_detach(reader->files[i]);
    return reader;
}

void module_reader_free(struct module_reader *reader)
{
    g_hash_table_unref(reader->names);
    g_hash_table_unref(reader->functions);
    debug_info_free(reader->info);
    symbol_table_free(reader->table);
    for (int i = 0; i < FILE_COUNT; i++)
        elf_file_close(reader->files[i]);
    g_free(reader);
}

uint64_t module_reader_weight(const struct module_reader *reader)
{
    uint64_t weight = 0;
    for (int i = 0; i < FILE_COUNT; i++)
        if (reader->files[i])
            weight += reader->files[i]->size;
    /* Larger files are mapped, and only the pages that are used count. */
    return MIN(weight, ELF_FILE_LARGEST_READ);
}

static const char *keep_name(struct module_reader *reader, const char *name)
{
    if (!name || !*name)
        return NULL;
    char *kept = g_hash_table_lookup(reader->names, name);
    if (!kept) {
        g_autofree char *readable = readable_name(name);
        kept = g_string_chunk_insert_const(reader->strings, readable);
        g_hash_table_insert(reader->names, (void *)name, kept);
    }
    return kept;
}

static bool is_within(const char *file, const char *folder)
{
    return g_str_has_prefix(file, folder) && file[strlen(folder)] == '/';
}

static const char *keep_path(struct module_reader *reader, const struct source_place *place)
{
    if (!place->file)
        return NULL;
    /* libdw has already put the folder before some files, even where that is itself relative. */
    bool whole =
        !place->folder || g_path_is_absolute(place->file) || is_within(place->file, place->folder);
    g_autofree char *path = g_build_filename(whole ? "" : place->folder, place->file, NULL);
    g_autofree char *direct = source_path_without_detours(path);
    return g_string_chunk_insert_const(reader->strings, direct);
}

struct symbol *symbol_new(uint32_t count)
{
    struct symbol *symbol = g_malloc0(sizeof *symbol + count * sizeof *symbol->locations);
    symbol->count = count;
    return symbol;
}

static const char *keep_function_name(struct module_reader *reader, uint64_t address,
                                      uint64_t start, const GArray *symbols)
{
    char *kept = g_hash_table_lookup(reader->functions, GSIZE_TO_POINTER(start));
    if (kept)
        return kept;
    g_autoptr(GPtrArray) names = function_names_at(reader->info, address, start, symbols);
    g_autofree char *name = function_names_join(names);
    kept = name ? g_string_chunk_insert_const(reader->strings, name) : NULL;
    g_hash_table_insert(reader->functions, GSIZE_TO_POINTER(start), kept);
    return kept;
}

struct symbol *module_reader_find(struct module_reader *reader, uint64_t address)
{
    uint64_t start = reader->info ? debug_info_function_start(reader->info, address) : 0;
    if (!start)
        start = unwind_table_function(&reader->unwind, address);
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct function_symbol));
    symbol_table_find(reader->table, address, &start, symbols);

    g_autoptr(GArray) places = g_array_new(false, true, sizeof(struct source_place));
    if (reader->info)
        debug_info_find(reader->info, address, start, places);
    if (!places->len)
        g_array_set_size(places, 1);

    struct symbol *symbol = symbol_new(places->len);
    symbol->function_offset = start;
    for (guint i = 0; i < places->len; i++) {
        const struct source_place *place = &g_array_index(places, struct source_place, i);
        symbol->locations[i] =
            (struct location){keep_name(reader, place->function), keep_path(reader, place),
                              place->line, place->result, place->omission};
    }
    if (reader->dwarf_was_not_saved)
        symbol->locations[0].omission = OMITS_INLINED;
    if (start)
        symbol->locations[places->len - 1].function =
            keep_function_name(reader, address, start, symbols);
    return symbol;
}
