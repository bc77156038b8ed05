#include "preload/loader/rebinding.h"

#include "preload/loader/lookup.h"
#include "preload/loader/next.h"
#include "preload/loader/stubs.h"
#include "preload/loader/tripwires.h"
#include "preload/system/text.h"

#if STUB_COUNT
struct patched_function stub_functions[STUB_COUNT];
static _Atomic(const struct link_map *) stub_owners[STUB_COUNT];
static atomic_bool has_used_stubs;

static const void *take_stub(const struct link_map *module, uintptr_t code,
                             struct patch_shape shape)
{
    has_used_stubs = true;
    for (size_t i = 0; i < STUB_COUNT; i++) {
        if (stub_owners[i])
            continue;
        stub_owners[i] = module;
        stub_functions[i] =
            (struct patched_function){(int64_t)(code - (uintptr_t)&stub_functions[i]), shape};
        return stubs[i];
    }
    return NULL;
}

void rebinding_loader_frees(const void *block)
{
    for (size_t i = 0; has_used_stubs && i < STUB_COUNT; i++)
        if (stub_owners[i] == block)
            stub_owners[i] = NULL;
}
#else
static const void *take_stub(const struct link_map *module, uintptr_t code,
                             struct patch_shape shape)
{
    (void)module, (void)code, (void)shape;
    return NULL;
}

void rebinding_loader_frees(const void *block)
{
    (void)block;
}
#endif

static bool rebind_to_stub(const struct link_map *module, const ElfW(Sym) * symbol,
                           struct patch_shape shape)
{
    uintptr_t code = module->l_addr + symbol->st_value;
    if (range_contains(&code_ranges.shim, code))
        return true;
    const void *stub = take_stub(module, code, shape);
    return stub && module_point_symbol_at(module, symbol, stub);
}

bool has_heap_functions(const struct symbol_table *table)
{
    /* Before glibc 2.32 the loader exports a malloc, which it uses only while it starts. */
    return symbol_table_entry(table, "malloc") && !symbol_table_entry(table, "_rtld_global");
}

bool rebind_heap_functions(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    if (!has_heap_functions(&table))
        return true;
    bool is_whole = true;
    for (size_t i = 0; i < STANDARD_SHAPE_COUNT; i++) {
        const ElfW(Sym) *symbol = symbol_table_entry(&table, standard_shapes[i].name);
        is_whole &= !symbol || rebind_to_stub(module, symbol, standard_shapes[i].shape);
    }
    return is_whole;
}

/* The mangled names begin with _Znw, _Zna, _Zdl and _Zda. */
static struct patch_shape shape_of_operator(const char *name)
{
    bool is_for_arrays = name[3] == 'a';
    if (name[2] == 'n')
        return (struct patch_shape){PATCH_ACQUIRE, is_for_arrays ? CALL_NEW_ARRAY : CALL_NEW,
                                    .size = 1};
    return (struct patch_shape){PATCH_RELEASE, is_for_arrays ? CALL_DELETE_ARRAY : CALL_DELETE,
                                .block = 1};
}

void rebind_operators_of_allocator(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    for (size_t i = 0; has_heap_functions(&table) && i < OPERATOR_COUNT; i++) {
        const ElfW(Sym) *symbol = symbol_table_entry(&table, operator_names[i]);
        if (symbol && !rebind_to_stub(module, symbol, shape_of_operator(operator_names[i])))
            tripwire_set(module, symbol);
    }
}

static bool rebind_to_hook(const char *name, const void *definition, const void *hook)
{
    const struct link_map *module = module_at(definition);
    struct symbol_table table = symbol_table_of(module);
    const ElfW(Sym) *symbol = symbol_table_entry(&table, name);
    return !symbol || module_point_symbol_at(module, symbol, hook);
}

/* The first library's is the one in use, and musl.c has put another before the C library's. */
static void rebind_stdin(void)
{
    const void *in_use = NULL;
    for (const struct link_map *module = first_module(); module != next.last_initial_module;) {
        module = module->l_next;
        struct symbol_table table = symbol_table_of(module);
        const ElfW(Sym) *symbol = symbol_table_entry(&table, "stdin");
        if (symbol && in_use)
            module_point_symbol_at(module, symbol, in_use);
        else if (symbol)
            in_use = (const void *)(module->l_addr + symbol->st_value);
    }
}

static bool rebind_next_definitions(bool only_for_memory)
{
    bool is_whole = true;
    rebind_stdin();
    struct hooked_function function;
    for (size_t i = 0; next_function_at(i, &function); i++) {
        if (!function.definition || !function.hook || function.is_old ||
            (only_for_memory && !function.is_for_heap && !function.is_for_mappings))
            continue;
        is_whole &= rebind_to_hook(function.name, function.definition, function.hook);
        if (text_equals(function.name, "mmap"))
            is_whole &= rebind_to_hook("mmap64", function.definition, function.hook);
    }
    return is_whole;
}

/* The C++ runtime's operators lead to malloc anyway. */
static bool rebind_operators(void)
{
    bool is_whole = true;
    struct symbol_table own = symbol_table_of(own_module());
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (operators.routes[i] == ROUTE_ALLOCATOR)
            is_whole &= rebind_to_hook(operator_names[i], operators.next[i],
                                       symbol_table_find(&own, operator_names[i]));
    return is_whole;
}

static bool rebind_later_heap_functions(void)
{
    bool is_whole = true;
    for (const struct link_map *module = own_module(); module != next.last_initial_module;) {
        module = module->l_next;
        is_whole &= rebind_heap_functions(module);
    }
    return is_whole;
}

bool rebind_initial_modules(void)
{
    static bool was_tried, is_whole;
    if (was_tried)
        return is_whole;
    was_tried = true;
    is_whole = rebind_next_definitions(false);
    is_whole &= rebind_operators();
    is_whole &= rebind_later_heap_functions();
    return is_whole;
}

void rebind_initial_allocators(void)
{
    rebind_next_definitions(true);
    rebind_operators();
    rebind_later_heap_functions();
}
