#include "preload/loader/next.h"

#include "preload/loader/lookup.h"
#include "preload/loader/older_glibc.h"
#include "preload/loader/relocation.h"
#include "preload/loader/unhooked.h"
#include "preload/system/text.h"
#include "ringbuf/system/clock.h"

struct next_definitions next;

#define FUNCTION(name) {#name, offsetof(struct next_definitions, name), false},
#define OLD_FUNCTION(name) {#name, offsetof(struct next_definitions, old_##name), true},
#define JUMP(name) {#name, offsetof(struct next_definitions, jumps[JUMP_##name]), false},

/* Without pointers, since it is read before relocation. */
static const struct {
    char name[27];
    uint16_t slot;
    bool is_old;
} functions[] = {FOR_EACH_NEXT_FUNCTION(FUNCTION) FOR_EACH_OLD_FUNCTION(OLD_FUNCTION)
                     FOR_EACH_JUMP(JUMP)};

/* The module that serves malloc, unless that is the C library. */
static const struct link_map *allocator;
static const struct link_map *wrapper; /* as in code_ranges */

/* Under `attach`, `next.malloc` comes to be a trampoline, which lies in no module. */
static const void *first_next_malloc;

static const char sanitizer_marks[][16] = {"__asan_init", "__hwasan_init", "__lsan_init",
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
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void **slot = (void **)((char *)&next + functions[i].slot);
        if (!*slot)
            *slot = functions[i].is_old ? symbol_table_find_old(table, functions[i].name)
                                        : symbol_table_find(table, functions[i].name);
    }
}

static void take_from_later_module(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    /* It defines malloc only under the old version that programs ask for. */
    if (text_after(table.soname, "libc_malloc_debug.so"))
        table.versions = NULL;
    if (is_c_library(&table)) {
        next.clock_gettime = symbol_table_find(&table, "clock_gettime");
    } else if (!next.malloc && symbol_table_find(&table, "malloc")) {
        allocator = module;
        next.obstacle = is_sanitizer(&table) ? RING_SANITIZER : RING_NO_OBSTACLE;
    }
    take_functions(&table);
    if (!wrapper && !next.malloc &&
        (next.calloc || next.realloc || next.free || next.posix_memalign || next.aligned_alloc ||
         next.memalign || next.valloc || next.pvalloc))
        wrapper = module;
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

/* All that a hook needs in order to forward. It keeps to the rules of relocation.h. */
static void find_definitions(void)
{
    const struct link_map *own = own_module();
    next.last_initial_module = own;
    for (const struct link_map *module = own->l_next; module; module = module->l_next) {
        take_from_later_module(module);
        next.last_initial_module = module;
    }
    for (const struct link_map *module = first_module(); module != own; module = module->l_next)
        inspect_earlier_module(module);
    first_next_malloc = next.malloc;
    next.program_malloc = programs_definition("malloc", next.malloc);
    next.program_aligned_alloc = programs_definition("aligned_alloc", next.aligned_alloc);
    next.program_realloc = programs_definition("realloc", next.realloc);
    next.program_free = programs_definition("free", next.free);
    operators_resolve(allocator, !next.obstacle);
}

/* The first hook runs before there can be a second thread, since creating one allocates. */
bool next_resolve(void)
{
    if (!next.last_initial_module)
        find_definitions();
    if (!loader_has_finished())
        return false;
    /* A library that fakes the time for the program must not fake it for the trace. */
    if (next.clock_gettime)
        ring_clock_gettime = next.clock_gettime;
    older_glibc_resolve();
    /* The library that `attach` loads comes after the allocator. */
    if (!allocator && !own_module()->l_next && !malloc_is_from("__libc_start_main"))
        allocator = module_at(first_next_malloc);
    code_ranges_resolve(allocator, wrapper);
    unhooked_inspect_initial_modules();
    /* A thread that sees this must see all of the above. */
    atomic_store_explicit(&next.resolved, true, memory_order_release);
    return true;
}

bool malloc_is_from(const char *mark)
{
    const struct link_map *module = module_at(first_next_malloc);
    if (!module)
        return false;
    struct symbol_table table = symbol_table_of(module);
    return symbol_table_find(&table, mark) != NULL;
}

bool next_function_at(size_t index, struct hooked_function *function)
{
    if (index >= COUNT_OF(functions))
        return false;
    struct symbol_table own = symbol_table_of(own_module());
    const char *name = functions[index].name;
    void *current = functions[index].is_old ? NULL : symbol_table_find(&own, name);
    *function = (struct hooked_function){
        .name = name,
        .definition = *(void **)((char *)&next + functions[index].slot),
        .hook = current ? current : symbol_table_find_old(&own, name),
        .is_old = functions[index].is_old,
        .is_for_heap = functions[index].slot < offsetof(struct next_definitions, mmap) ||
                       text_equals(name, "realpath"),
        .is_for_mappings = functions[index].slot >= offsetof(struct next_definitions, mmap) &&
                           functions[index].slot <= offsetof(struct next_definitions, sbrk),
    };
    return true;
}

/* libpthread is never unloaded, so its functions can be kept. */
bool next_find_thread_library(void)
{
    const struct link_map *library = module_loaded_later("libpthread.so.0");
    if (library) {
        struct symbol_table table = symbol_table_of(library);
        take_functions(&table);
    }
    return library;
}
