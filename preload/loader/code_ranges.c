#include "preload/loader/code_ranges.h"

#include "preload/system/text.h"

struct code_ranges code_ranges;

static bool is_malloc_defined_in(const char *name, void *module)
{
    return text_contains(name, "malloc") && module_defines(module, name);
}

/* The library from which an allocator takes some other malloc, as libtbbmalloc_proxy does. */
static const struct link_map *backend_of(const struct link_map *allocator)
{
    for (struct link_map *module = own_module()->l_next; module; module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        if (!is_c_library(&table) && module_imports(allocator, is_malloc_defined_in, module))
            return module;
    }
    return NULL;
}

static bool is_way_to_next_malloc(const char *name, void *unused)
{
    (void)unused;
    return text_equals(name, "dlsym") || text_equals(name, "dlvsym") ||
           text_equals(name, "__libc_malloc");
}

/* One that lays out blocks itself must also answer for their sizes. */
static bool only_wraps(const struct link_map *allocator)
{
    return !module_defines(allocator, "malloc_usable_size") &&
           module_imports(allocator, is_way_to_next_malloc, NULL);
}

void code_ranges_resolve(const struct link_map *allocator, const struct link_map *wrapper)
{
    if (wrapper)
        code_ranges.wrapper = module_image_of(wrapper).range;
    const struct link_map *backend = allocator ? backend_of(allocator) : NULL;
    if (backend)
        code_ranges.backend = module_image_of(backend).range;
    else if (allocator)
        code_ranges.allocator_only_wraps = only_wraps(allocator);
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++) {
        const struct link_map *served =
            allocator_module_after(own_module(), &allocator_families[i]);
        const struct link_map *companion =
            served ? allocator_companion(&allocator_families[i]) : NULL;
        if (companion || (served && module_is_known_allocator(served)))
            code_ranges.known_allocators[i] = module_image_of(served).range;
        if (!companion)
            continue;
        code_ranges.companions[i] = module_image_of(companion).range;
        /* A companion's allocator need not be the one that serves malloc. */
        allocator = allocator ? allocator : served;
    }
    if (allocator)
        code_ranges.allocator = module_image_of(allocator).range;
    code_ranges.shim = module_image_of(own_module()).range;
    code_ranges.loader = module_segment_at((const void *)_r_debug.r_brk);
}

bool code_is_allocators(uintptr_t code)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++)
        if (range_contains(&code_ranges.known_allocators[i], code))
            return true;
    return (!code_ranges.allocator_only_wraps && range_contains(&code_ranges.allocator, code)) ||
           range_contains(&code_ranges.backend, code);
}

bool code_serves_heap_calls(uintptr_t code)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++)
        if (range_contains(&code_ranges.companions[i], code))
            return true;
    return code_is_allocators(code) || range_contains(&code_ranges.allocator, code) ||
           range_contains(&code_ranges.wrapper, code) || range_contains(&code_ranges.shim, code);
}
