#include "preload/loader/next.h"

#include "preload/loader/lookup.h"
#include "preload/system/text.h"
#include "ringbuf/system/clock.h"

struct next_definitions next;

#define NAME_AND_SLOT(name) {#name, (void **)&next.name},
#define JUMP_AND_SLOT(name) {#name, (void **)&next.jumps[JUMP_##name]},
static const struct {
    const char *name;
    void **slot;
} functions[] = {FOR_EACH_NEXT_FUNCTION(NAME_AND_SLOT) FOR_EACH_JUMP(JUMP_AND_SLOT)};

#define OPERATOR_NAME(name) #name,
const char *const operator_names[OPERATOR_COUNT] = {FOR_EACH_OPERATOR(OPERATOR_NAME)};

static const char *const sanitizer_marks[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                              "__msan_init", "__tsan_init"};

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static bool is_cxx_runtime(const struct symbol_table *table)
{
    return text_after(table->soname, "libstdc++.so") || text_after(table->soname, "libc++.so") ||
           text_after(table->soname, "libc++abi.so");
}

static bool is_sanitizer(const struct symbol_table *table)
{
    for (size_t i = 0; i < COUNT_OF(sanitizer_marks); i++)
        if (symbol_table_find(table, sanitizer_marks[i]))
            return true;
    return false;
}

static bool defines_an_operator(const struct symbol_table *table)
{
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (symbol_table_find(table, operator_names[i]))
            return true;
    return false;
}

bool module_replaces_operators(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    return !is_cxx_runtime(&table) && defines_an_operator(&table);
}

static void take_functions(const struct symbol_table *table)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!*functions[i].slot)
            *functions[i].slot = symbol_table_find(table, functions[i].name);
}

static void take_operators(const struct symbol_table *table, enum operator_route route)
{
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        if (!next.operators[i]) {
            next.operators[i] = symbol_table_find(table, operator_names[i]);
            next.routes[i] = next.operators[i] ? route : ROUTE_UNRESOLVED;
        }
    }
}

static void take_from_later_module(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    bool is_libc = text_after(table.soname, "libc.so");
    /* It defines malloc only under the old version that programs ask for. */
    if (text_after(table.soname, "libc_malloc_debug.so"))
        table.versions = NULL;
    bool is_allocator = !next.malloc && symbol_table_find(&table, "malloc");
    if (is_allocator && !is_libc)
        next.allocator_code = module_image_of(module).range;
    if (is_allocator && is_sanitizer(&table))
        next.obstacle = RING_SANITIZER;
    /* A library that fakes the time for the program must not fake it for the trace. */
    if (is_libc)
        ring_clock_gettime = symbol_table_find(&table, "clock_gettime");

    next.last_initial_module = module;
    take_functions(&table);
    take_operators(&table, is_allocator ? ROUTE_ALLOCATOR : ROUTE_PROGRAM);
}

/* Returns whether the module replaces a form of new or delete. */
static bool inspect_earlier_module(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    if (!next.obstacle && symbol_table_find(&table, "malloc"))
        next.obstacle = is_sanitizer(&table) ? RING_SANITIZER : RING_OWN_ALLOCATOR;
    /* Linked after the C library, the shim has nothing behind it. */
    if (module->l_prev)
        take_functions(&table);
    return defines_an_operator(&table);
}

static bool is_in_cxx_runtime(const void *address)
{
    const struct link_map *module = module_at(address);
    if (!module)
        return false;
    struct symbol_table table = symbol_table_of(module);
    return is_cxx_runtime(&table);
}

/* The runtime's forms call each other, so one replaced form can change them all. */
static void choose_operator_routes(bool replaced)
{
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        replaced |= next.operators[i] && !is_in_cxx_runtime(next.operators[i]);
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (!next.operators[i] || (!replaced && !next.obstacle))
            next.routes[i] = ROUTE_MALLOC;
}

static void *programs_definition(const char *name, void *otherwise)
{
    for (const struct link_map *module = first_module(); module != own_module();
         module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        void *definition = symbol_table_find(&table, name);
        if (definition)
            return definition;
    }
    return otherwise;
}

static void inspect_allocator_family(size_t index)
{
    const struct allocator_family *family = &allocator_families[index];
    const struct link_map *allocator = allocator_module_after(own_module(), family);
    if (!allocator)
        return;
    const struct link_map *companion = allocator_companion(family);
    if (!companion) {
        if (allocator_is_called_directly(family))
            next.missed_calls = family->call;
        return;
    }
    next.companion_code[index] = module_image_of(companion).range;
    /* It need not be the one that serves malloc. */
    if (!next.allocator_code.size)
        next.allocator_code = module_image_of(allocator).range;
}

/* The first hook runs before there can be a second thread, since creating one allocates. */
void next_resolve(void)
{
    struct link_map *own = own_module();
    bool operators_replaced = false;
    next.last_initial_module = own;
    for (const struct link_map *module = own->l_next; module; module = module->l_next)
        take_from_later_module(module);
    for (const struct link_map *module = first_module(); module != own; module = module->l_next)
        operators_replaced |= inspect_earlier_module(module);
    choose_operator_routes(operators_replaced);
    next.program_malloc = programs_definition("malloc", next.malloc);
    next.program_aligned_alloc = programs_definition("aligned_alloc", next.aligned_alloc);
    next.program_realloc = programs_definition("realloc", next.realloc);
    next.program_free = programs_definition("free", next.free);

    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++)
        inspect_allocator_family(i);
    next.own_code = module_image_of(own).range;
    next.loader_code = module_image_of(module_at((const void *)_r_debug.r_brk)).range;
    atomic_store_explicit(&next.resolved, true, memory_order_release);
}

struct operator_search {
    const char *name;
    void *found;
};

static int search_module(struct dl_phdr_info *info, size_t size, void *data)
{
    struct operator_search *search = data;
    const struct link_map *module = module_at(info->dlpi_phdr);
    (void)size;
    if (!module || !module->l_prev || module == own_module())
        return false;

    /* A library with the runtime linked into it will do, but the shared runtime is better. */
    struct symbol_table table = symbol_table_of(module);
    void *definition = symbol_table_find(&table, search->name);
    if (definition && (!search->found || is_cxx_runtime(&table)))
        search->found = definition;
    return definition && is_cxx_runtime(&table);
}

void *next_operator_anywhere(enum operator_index index)
{
    struct operator_search search = {operator_names[index], next.operators[index]};
    if (!search.found)
        dl_iterate_phdr(search_module, &search);
    return search.found;
}
