#include "preload/loader/allocators.h"

#include "preload/system/text.h"

const struct allocator_family allocator_families[ALLOCATOR_FAMILY_COUNT] = {
    {CALL_JEMALLOC, "mallctl", "libtrace-jemalloc.so"},
    {CALL_MIMALLOC, "mi_version", "libtrace-mimalloc.so"},
    {CALL_TCMALLOC, "tc_version", "libtrace-tcmalloc.so"},
};

const struct allocator_family *allocator_family_of(enum trace_call call)
{
    const struct allocator_family *family = allocator_families;
    while (family->call != call)
        family++;
    return family;
}

const struct allocator_family *allocator_family_in(const struct link_map *module)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++)
        if (module_defines(module, allocator_families[i].mark))
            return &allocator_families[i];
    return NULL;
}

bool module_is_known_allocator(const struct link_map *module)
{
    return allocator_family_in(module) && module_defines(module, "malloc");
}

const struct link_map *allocator_module_after(const struct link_map *module,
                                              const struct allocator_family *family)
{
    while ((module = module->l_next)) {
        struct symbol_table table = symbol_table_of(module);
        if (symbol_table_entry(&table, family->mark))
            break;
    }
    return module;
}

const struct link_map *allocator_companion(const struct allocator_family *family)
{
    const struct link_map *module = first_module();
    while (module && !text_equals(symbol_table_of(module).soname, family->companion))
        module = module->l_next;
    return module;
}

/* Those without the family's prefix, which other systems' C libraries have. */
static bool is_unprefixed_entry_point(const char *name, const struct allocator_family *family)
{
    static const char mimallocs[][16] = {"vfree", "reallocf", "reallocarr", "_aligned_malloc"};
    for (size_t i = 0; i < sizeof mimallocs / sizeof *mimallocs; i++)
        if (family->call == CALL_MIMALLOC && text_equals(name, mimallocs[i]))
            return true;
    return text_equals(name, "cfree");
}

bool allocator_has_entry_point(const struct allocator_family *family, const char *name)
{
    if (family->call == CALL_JEMALLOC)
        return text_equals(name, "sdallocx") ||
               (*name && *name != 'n' && *name != 's' && text_equals(name + 1, "allocx"));
    const char *rest = text_after(name, family->call == CALL_MIMALLOC ? "mi_" : "tc_");
    if (!rest)
        return is_unprefixed_entry_point(name, family);
    if (text_contains(rest, "stats") || text_contains(rest, "nallocx") ||
        text_contains(rest, "mode") || (text_contains(rest, "_size") && text_after(rest, "malloc")))
        return false;
    static const char *const verbs[] = {"alloc", "align", "free", "new", "delete", "dup"};
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (text_contains(rest, verbs[i]))
            return true;
    return false;
}

static bool is_entry_point(const char *name, void *family)
{
    return allocator_has_entry_point(family, name);
}

bool module_calls_allocator(const struct link_map *module, const struct allocator_family *family)
{
    return module_imports(module, is_entry_point, (void *)family);
}
