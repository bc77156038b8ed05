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

static const char *const sanitizer_marks[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                              "__msan_init", "__tsan_init"};

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static bool is_sanitizer(const struct symbol_table *table)
{
    for (size_t i = 0; i < COUNT_OF(sanitizer_marks); i++)
        if (symbol_table_find(table, sanitizer_marks[i]))
            return true;
    return false;
}

static void take_functions(const struct symbol_table *table)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!*functions[i].slot)
            *functions[i].slot = symbol_table_find(table, functions[i].name);
}

static bool is_c_library(const struct symbol_table *table)
{
    return text_after(table->soname, "libc.so");
}

/* Returns whether the module serves malloc in place of the C library. */
static bool take_from_later_module(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    /* It defines malloc only under the old version that programs ask for. */
    if (text_after(table.soname, "libc_malloc_debug.so"))
        table.versions = NULL;
    bool is_allocator = !next.malloc && symbol_table_find(&table, "malloc");
    if (is_allocator && is_sanitizer(&table))
        next.obstacle = RING_SANITIZER;
    /* A library that fakes the time for the program must not fake it for the trace. */
    if (is_c_library(&table))
        ring_clock_gettime = symbol_table_find(&table, "clock_gettime");

    next.last_initial_module = module;
    take_functions(&table);
    return is_allocator && !is_c_library(&table);
}

static void inspect_earlier_module(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    if (!next.obstacle && symbol_table_find(&table, "malloc"))
        next.obstacle = is_sanitizer(&table) ? RING_SANITIZER : RING_OWN_ALLOCATOR;
    /* Linked after the C library, the shim has nothing behind it. */
    if (module->l_prev)
        take_functions(&table);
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

/* The first hook runs before there can be a second thread, since creating one allocates. */
void next_resolve(void)
{
    struct link_map *own = own_module();
    const struct link_map *allocator = NULL;
    next.last_initial_module = own;
    for (const struct link_map *module = own->l_next; module; module = module->l_next)
        if (take_from_later_module(module))
            allocator = module;
    for (const struct link_map *module = first_module(); module != own; module = module->l_next)
        inspect_earlier_module(module);
    next.program_malloc = programs_definition("malloc", next.malloc);
    next.program_aligned_alloc = programs_definition("aligned_alloc", next.aligned_alloc);
    next.program_realloc = programs_definition("realloc", next.realloc);
    next.program_free = programs_definition("free", next.free);

    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++) {
        const struct allocator_family *family = &allocator_families[i];
        if (allocator_module_after(own, family) && !allocator_companion(family) &&
            allocator_is_called_directly(family))
            next.missed_calls = family->call;
    }
    operators_resolve(allocator, !next.obstacle);
    code_ranges_resolve(allocator);
    atomic_store_explicit(&next.resolved, true, memory_order_release);
}
