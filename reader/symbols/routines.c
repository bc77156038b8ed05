#include "reader/symbols/routines.h"

#include "reader/base/containers.h"
#include "reader/symbols/demangle.h"

struct binary {
    struct machine_code *code; /* or NULL */
    GHashTable *routines;      /* by start */
    GHashTable *exports;       /* a name -> its start; NULL until needed */
};

struct routines {
    const struct trace *trace;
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

struct routines *routines_new(const struct trace *trace, const char *const *debug_folders)
{
    struct routines *routines = g_new(struct routines, 1);
    *routines = (struct routines){
        .trace = trace,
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

static struct binary *binary_of(struct routines *routines, const struct module *module)
{
    struct binary *binary = g_hash_table_lookup(routines->binaries, module);
    if (!binary) {
        binary = g_new0(struct binary, 1);
        binary->code = machine_code_new(routines->search, module);
        binary->routines = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(routines->binaries, (void *)module, binary);
    }
    return binary;
}

const struct machine_code *routines_code(struct routines *routines, const struct module *module)
{
    return binary_of(routines, module)->code;
}

static struct routine *add_routine(struct routines *routines)
{
    struct routine *routine = g_new0(struct routine, 1);
    routine->id = routines->all->len;
    routine->names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(routines->all, routine);
    return routine;
}

struct routine *routine_at(struct routines *routines, const struct module *module, uint64_t address)
{
    struct binary *binary = binary_of(routines, module);
    struct range range =
        binary->code ? machine_code_function(binary->code, address) : (struct range){0};
    struct routine *routine = g_hash_table_lookup(binary->routines, GSIZE_TO_POINTER(range.start));
    if (routine || !range.end)
        return routine;
    routine = add_routine(routines);
    routine->module = module;
    routine->range = range;
    g_hash_table_insert(binary->routines, GSIZE_TO_POINTER(range.start), routine);

    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct function_symbol));
    symbol_table_find(machine_code_symbols(binary->code), address, &range.start, symbols);
    const char *last = NULL; /* .symtab repeats .dynsym */
    FOR_EACH (const struct function_symbol, symbol, symbols) {
        if (g_strcmp0(symbol->name, last) != 0)
            g_ptr_array_add(routine->names, readable_name(symbol->name));
        last = symbol->name;
    }
    return routine;
}

static struct routine *routine_of(struct routines *routines, const struct module *module,
                                  struct destination destination)
{
    if (destination.kind == DESTINATION_WITHIN)
        return routine_at(routines, module, destination.address);
    if (destination.kind != DESTINATION_IMPORTED)
        return NULL;
    struct routine *import = g_hash_table_lookup(routines->imports, destination.name);
    if (!import) {
        import = add_routine(routines);
        import->imported = destination.name;
        g_ptr_array_add(import->names, readable_name(destination.name));
        g_hash_table_insert(routines->imports, (void *)destination.name, import);
    }
    return import;
}

struct routine *routine_called_before(struct routines *routines, const struct module *module,
                                      uint64_t return_address)
{
    const struct machine_code *code = routines_code(routines, module);
    return code ? routine_of(routines, module, machine_code_call_before(code, return_address))
                : NULL;
}

static uint64_t find_export(struct binary *binary, const char *name)
{
    if (!binary->code)
        return 0;
    if (!binary->exports) {
        binary->exports = g_hash_table_new(g_str_hash, g_str_equal);
        const struct symbol_table *table = machine_code_symbols(binary->code);
        FOR_EACH (const struct range, range, symbol_table_ranges(table))
            if (!symbol_table_symbol(table, range)->local)
                g_hash_table_insert(binary->exports,
                                    (void *)symbol_table_symbol(table, range)->name,
                                    GSIZE_TO_POINTER(range->start));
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

static void add_jumps(struct routines *routines, struct routine *routine)
{
    g_autoptr(GArray) jumps =
        machine_code_exits(routines_code(routines, routine->module), routine->range);
    FOR_EACH (const struct destination, jump, jumps) {
        struct routine_exit way = {jump->from, routine_of(routines, routine->module, *jump)};
        if (jump->kind != DESTINATION_LEAF)
            g_array_append_val(routine->exits, way);
    }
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

bool routines_are_one_function(const struct routine *left, const struct routine *right)
{
    return left == right ||
           (left && right && left->module == right->module && left->names->len &&
            right->names->len && g_str_equal(left->names->pdata[0], right->names->pdata[0]));
}
