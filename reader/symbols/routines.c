#include "reader/symbols/routines.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/symbols/demangle.h"
#include "reader/symbols/machine_code.h"

/* At most one of `code` and `map` is set. */
struct binary {
    struct machine_code *code;
    const struct jump_map *map;
    GHashTable *routines; /* by start */
    GHashTable *exports;  /* a name -> its start; NULL until needed */
};

struct routines {
    const struct trace *trace;
    struct resolver *resolver;
    bool has_debug_folders;
    GAsyncQueue *notes; /* unread: naming the frames tells the same */
    struct search *search;
    GPtrArray *all;
    GHashTable *binaries; /* by module */
    GHashTable *imports;  /* by name */
};

static void free_routine(void *data)
{
    struct routine *routine = data;
    g_ptr_array_unref(routine->names);
    g_clear_pointer(&routine->exits, g_array_unref);
    g_free(routine);
}

static void free_binary(void *data)
{
    struct binary *binary = data;
    machine_code_free(binary->code);
    g_hash_table_unref(binary->routines);
    g_clear_pointer(&binary->exports, g_hash_table_unref);
    g_free(binary);
}

struct routines *routines_new(const struct trace *trace, struct resolver *resolver,
                              const char *const *debug_folders)
{
    struct routines *routines = g_new(struct routines, 1);
    *routines = (struct routines){
        .trace = trace,
        .resolver = resolver,
        .has_debug_folders = debug_folders,
        .notes = g_async_queue_new_full(g_free),
        .all = g_ptr_array_new_with_free_func(free_routine),
        .binaries = g_hash_table_new_full(NULL, NULL, NULL, free_binary),
        .imports = g_hash_table_new(g_str_hash, g_str_equal),
    };
    routines->search = search_new(debug_folders, routines->notes);
    search_ask_no_servers(routines->search);
    return routines;
}

void routines_free(struct routines *routines)
{
    if (!routines)
        return;
    g_hash_table_unref(routines->imports);
    g_hash_table_unref(routines->binaries);
    g_ptr_array_unref(routines->all);
    search_free(routines->search);
    g_async_queue_unref(routines->notes);
    g_free(routines);
}

bool module_is_libtraces(const struct module *module)
{
    const char *name = path_last_component(module->path);
    return g_str_has_prefix(name, "libtrace.so") || g_str_has_prefix(name, "libtrace-");
}

bool module_has_routines(const struct module *module)
{
    return (module->build_id || module->file_size) && strchr(module->path, '/') &&
           !module_is_libtraces(module);
}

/* A whole map goes before the binary, which may have been stripped since. */
static struct binary *binary_of(struct routines *routines, const struct module *module)
{
    struct binary *binary = g_hash_table_lookup(routines->binaries, module);
    if (binary)
        return binary;
    binary = g_new0(struct binary, 1);
    bool map_will_do = module->jumps && module->jumps->is_whole && !routines->has_debug_folders;
    if (!map_will_do && module_has_routines(module))
        binary->code = machine_code_new(routines->search, module);
    binary->map = binary->code ? NULL : module->jumps;
    binary->routines = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(routines->binaries, (void *)module, binary);
    return binary;
}

enum code_at_hand routines_code_at_hand(struct routines *routines, const struct module *module)
{
    const struct binary *binary = binary_of(routines, module);
    if (binary->map)
        return binary->map->is_whole ? CODE_WHOLE : CODE_OF_FRAMES;
    return binary->code ? CODE_WHOLE : CODE_NONE;
}

uint64_t routines_code_size(struct routines *routines, const struct module *module)
{
    const struct machine_code *code = binary_of(routines, module)->code;
    return code ? machine_code_size(code) : 0;
}

static enum routine_role role_of(const char *name)
{
    static const char *const allocators[] = {
        "malloc",         "calloc",   "realloc", "reallocarray", "aligned_alloc",
        "posix_memalign", "memalign", "valloc",  "pvalloc",      "mmap",
        "mmap64",         "mremap",   "mallocx", "rallocx",      NULL,
    };
    if (g_str_has_prefix(name, "je_") || g_str_has_prefix(name, "mi_") ||
        g_str_has_prefix(name, "tc_"))
        name += strlen("je_");
    if (g_str_equal(name, "free") || g_str_has_prefix(name, "operator delete"))
        return ROUTINE_RELEASES;
    bool allocates = g_strv_contains(allocators, name) || g_str_has_prefix(name, "operator new");
    return allocates ? ROUTINE_ALLOCATES : ROUTINE_ORDINARY;
}

/* Takes `names`. */
static struct routine *add_routine(struct routines *routines, GPtrArray *names)
{
    struct routine *routine = g_new0(struct routine, 1);
    routine->id = routines->all->len;
    routine->names = names;
    for (unsigned i = 0; i < names->len && !routine->role; i++)
        routine->role = role_of(names->pdata[i]);
    g_ptr_array_add(routines->all, routine);
    return routine;
}

static GPtrArray *read_names(const struct machine_code *code, uint64_t address, uint64_t start)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct function_symbol));
    symbol_table_find(machine_code_symbols(code), address, &start, symbols);
    const char *last = NULL; /* .symtab repeats .dynsym */
    FOR_EACH (const struct function_symbol, symbol, symbols) {
        if (g_strcmp0(symbol->name, last) != 0)
            g_ptr_array_add(names, readable_name(symbol->name));
        last = symbol->name;
    }
    return names;
}

/* A debug file may name what had no symbol when the map was made. */
static GPtrArray *mapped_names(struct routines *routines, const struct module *module,
                               const struct mapped_function *function)
{
    if (function->names->len || !routines->has_debug_folders)
        return g_ptr_array_ref(function->names);
    GPtrArray *names = g_ptr_array_new();
    g_autofree struct symbol *symbol = resolver_find(routines->resolver, module, function->start);
    if (symbol->locations[symbol->count - 1].function)
        g_ptr_array_add(names, (void *)symbol->locations[symbol->count - 1].function);
    return names;
}

struct routine *routine_at(struct routines *routines, const struct module *module, uint64_t address)
{
    struct binary *binary = binary_of(routines, module);
    const struct mapped_function *mapped =
        binary->map ? jump_map_function(binary->map, address) : NULL;
    struct range range = {0};
    if (mapped)
        range = (struct range){.start = mapped->start, .end = mapped->end};
    else if (binary->code)
        range = machine_code_function(binary->code, address);
    if (!range.end)
        return NULL;
    struct routine *routine = g_hash_table_lookup(binary->routines, GSIZE_TO_POINTER(range.start));
    if (routine)
        return routine;
    routine = add_routine(routines, mapped ? mapped_names(routines, module, mapped)
                                           : read_names(binary->code, address, range.start));
    routine->module = module;
    routine->range = range;
    g_hash_table_insert(binary->routines, GSIZE_TO_POINTER(range.start), routine);
    return routine;
}

/* NULL if the routine was read from its binary. */
static const struct mapped_function *mapped_as(struct routines *routines,
                                               const struct routine *routine)
{
    const struct jump_map *map = binary_of(routines, routine->module)->map;
    return map ? jump_map_function(map, routine->range.start) : NULL;
}

struct routine *routine_of(struct routines *routines, const struct module *module,
                           struct destination destination)
{
    if (destination.kind == DESTINATION_WITHIN)
        return routine_at(routines, module, destination.address);
    if (destination.kind != DESTINATION_IMPORTED)
        return NULL;
    struct routine *import = g_hash_table_lookup(routines->imports, destination.name);
    if (!import) {
        GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(names, readable_name(destination.name));
        import = add_routine(routines, names);
        import->imported = destination.name;
        g_hash_table_insert(routines->imports, (void *)destination.name, import);
    }
    return import;
}

struct destination routines_call_of(struct routines *routines, const struct frame *frame)
{
    if (!frame_is_in_file(frame) || frame->kind != FRAME_RETURN)
        return (struct destination){.kind = DESTINATION_UNKNOWN};
    const struct module *module = trace_module(routines->trace, frame->module);
    /* This spares opening a large library. */
    const struct destination *mapped =
        module->jumps ? jump_map_call_before(module->jumps, frame->offset) : NULL;
    if (mapped)
        return *mapped;
    const struct machine_code *code = binary_of(routines, module)->code;
    return code ? machine_code_call_before(code, frame->offset)
                : (struct destination){DESTINATION_UNKNOWN, .from = frame->offset};
}

static gboolean add_mapped_exports(G_GNUC_UNUSED void *key, void *value, void *exports)
{
    const struct mapped_function *function = value;
    FOR_EACH_POINTER (char, name, function->exports)
        g_hash_table_insert(exports, name, GSIZE_TO_POINTER(function->start));
    return false;
}

static void add_exports(const struct symbol_table *table, GHashTable *exports)
{
    FOR_EACH (const struct range, range, symbol_table_ranges(table))
        if (!symbol_table_symbol(table, range)->local)
            g_hash_table_insert(exports, (void *)symbol_table_symbol(table, range)->name,
                                GSIZE_TO_POINTER(range->start));
}

static uint64_t find_export(struct binary *binary, const char *name)
{
    if (!binary->exports) {
        binary->exports = g_hash_table_new(g_str_hash, g_str_equal);
        if (binary->code)
            add_exports(machine_code_symbols(binary->code), binary->exports);
        else if (binary->map)
            g_tree_foreach(binary->map->functions, add_mapped_exports, binary->exports);
    }
    return GPOINTER_TO_SIZE(g_hash_table_lookup(binary->exports, name));
}

static void add_definitions(struct routines *routines, struct routine *import)
{
    while (import->searched_modules < routines->trace->modules->len) {
        const struct module *module = trace_module(routines->trace, import->searched_modules++);
        uint64_t start = find_export(binary_of(routines, module), import->imported);
        struct routine_exit way = {.to = start ? routine_at(routines, module, start) : NULL};
        if (way.to)
            g_array_append_val(import->exits, way);
    }
}

static void add_exit(struct routines *routines, struct routine *routine, struct destination jump)
{
    struct routine_exit way = {jump, routine_of(routines, routine->module, jump)};
    g_array_append_val(routine->exits, way);
}

static void add_jumps(struct routines *routines, struct routine *routine)
{
    const struct mapped_function *mapped = mapped_as(routines, routine);
    if (mapped) {
        FOR_EACH (const struct mapped_jump, jump, mapped->jumps)
            add_exit(routines, routine, jump->destination);
        return;
    }
    g_autoptr(GArray) jumps =
        machine_code_exits(binary_of(routines, routine->module)->code, routine->range);
    FOR_EACH (const struct destination, jump, jumps)
        if (jump->kind != DESTINATION_LEAF)
            add_exit(routines, routine, *jump);
}

const GArray *routine_exits(struct routines *routines, struct routine *routine)
{
    bool is_new = !routine->exits;
    if (is_new)
        routine->exits = g_array_new(false, false, sizeof(struct routine_exit));
    if (routine->imported)
        add_definitions(routines, routine);
    else if (is_new)
        add_jumps(routines, routine);
    return routine->exits;
}

/* The routine's own name is left out, and so is all at a jump that cannot lead to an allocation. */
GPtrArray *routine_names_at_exit(struct routines *routines, struct routine *routine, unsigned index)
{
    const struct routine_exit *way = &g_array_index(routine->exits, struct routine_exit, index);
    const struct mapped_function *mapped = mapped_as(routines, routine);
    GPtrArray *stored =
        mapped ? g_array_index(mapped->jumps, struct mapped_jump, index).names : NULL;
    GPtrArray *names = stored ? g_ptr_array_ref(stored) : g_ptr_array_new();
    if (stored || (mapped && !routines->has_debug_folders) ||
        routines_are_one_function(routine, way->to) ||
        (way->to && way->to->role == ROUTINE_RELEASES))
        return names;
    g_autofree struct symbol *symbol =
        resolver_find(routines->resolver, routine->module, way->jump.from);
    for (uint32_t i = 0; i < symbol->count; i++) {
        const char *name = symbol->locations[i].function;
        if (name && !g_ptr_array_find_with_equal_func(routine->names, name, g_str_equal, NULL))
            g_ptr_array_add(names, (void *)name);
    }
    return names;
}

static void add_found(struct routines *routines, const struct module *module, uint64_t start,
                      GPtrArray *found)
{
    struct routine *routine = routine_at(routines, module, start);
    if (routine)
        g_ptr_array_add(found, routine);
}

void routines_list_jumping(struct routines *routines, const struct module *module, const char *word,
                           GPtrArray *found)
{
    const struct binary *binary = binary_of(routines, module);
    if (binary->map) {
        for (GTreeNode *node = g_tree_node_first(binary->map->functions); node;
             node = g_tree_node_next(node))
            add_found(routines, module, *(const uint64_t *)g_tree_node_key(node), found);
    } else if (binary->code && word) {
        const struct symbol_table *table = machine_code_symbols(binary->code);
        FOR_EACH (const struct range, range, symbol_table_ranges(table))
            if (strstr(symbol_table_symbol(table, range)->name, word))
                add_found(routines, module, range->start, found);
    } else if (binary->code) {
        g_autoptr(GArray) functions = machine_code_functions(binary->code);
        FOR_EACH (const struct range, range, functions) {
            g_autoptr(GArray) jumps = machine_code_exits(binary->code, *range);
            if (jumps->len)
                add_found(routines, module, range->start, found);
        }
    }
}

void routines_keep_entries(struct routines *routines, const struct module *module,
                           GPtrArray *candidates)
{
    const struct binary *binary = binary_of(routines, module);
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    FOR_EACH_POINTER (const struct routine, routine, candidates)
        if (binary->code || mapped_as(routines, routine)->is_entry)
            g_hash_table_add(starts, GSIZE_TO_POINTER(routine->range.start));
    if (binary->code && candidates->len)
        machine_code_keep_referenced(binary->code, starts);
    unsigned kept = 0;
    FOR_EACH_POINTER (struct routine, routine, candidates)
        if (g_hash_table_remove(starts, GSIZE_TO_POINTER(routine->range.start)))
            candidates->pdata[kept++] = routine;
    g_ptr_array_set_size(candidates, (int)kept);
}

bool routines_are_one_function(const struct routine *left, const struct routine *right)
{
    return left == right ||
           (left && right && left->module == right->module && left->names->len &&
            right->names->len && g_str_equal(left->names->pdata[0], right->names->pdata[0]));
}
