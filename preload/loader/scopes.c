#include "preload/loader/scopes.h"

#include "preload/loader/code_ranges.h"
#include "preload/loader/rebinding.h"
#include "preload/loader/unhooked.h"
#include "preload/system/text.h"

/* The loader's link_map is larger than this, though its public part is small. */
enum { LINK_MAP_WORDS = 128 };

/* Where the loader looks for a module's symbols. This is its struct r_scope_elem. */
struct scope {
    const struct link_map **modules;
    unsigned count;
};

/* A link_map has its scopes, in the order of the search, in a private part whose layout changes.
 * The shim's own shows where: its first is the global scope, which lies within the executable's. */
static bool searches_own_scope_first(const struct link_map *module)
{
    const uintptr_t *own_words = (const uintptr_t *)own_module();
    uintptr_t executable = (uintptr_t)first_module();
    for (size_t i = 0; i < LINK_MAP_WORDS; i++) {
        uintptr_t offset = own_words[i] - executable;
        if (offset < sizeof *module || offset >= LINK_MAP_WORDS * sizeof *own_words)
            continue;
        uintptr_t first_scope = ((const uintptr_t *)module)[i];
        /* DT_SYMBOLIC puts the module alone in front, by the scope that follows the usual one. */
        uintptr_t symbolic_scope = (uintptr_t)module + offset + sizeof(struct scope);
        return first_scope != own_words[i] && first_scope != symbolic_scope;
    }
    return false;
}

/* Such a module may be bound to an allocator's own functions, or its operators. */
static bool has_own_way_to_allocator(const struct link_map *module)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++)
        if (module_defines(module, allocator_families[i].mark) ||
            (code_ranges.companions[i].size &&
             module_calls_allocator(module, &allocator_families[i])))
            return true;
    return false;
}

void scopes_inspect_new_module(const struct link_map *module, bool is_attached)
{
    if (!searches_own_scope_first(module))
        return;
    /* Under `attach`, the initial modules' functions are patched. */
    bool is_whole = is_attached || rebind_initial_modules();
    if (!rebind_heap_functions(module) || !is_whole || has_own_way_to_allocator(module))
        unhooked_note_bypass(RING_BYPASS_DEEPBIND, module);
}

static bool is_mapping_function(const char *name, void *unused)
{
    static const char names[][8] = {"mmap", "mmap64", "munmap", "mremap", "brk", "sbrk"};
    (void)unused;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (text_equals(name, names[i]))
            return true;
    return false;
}

/* A namespace has its own copy of the C library, with its own heap and its own errno. So no hook
 * can stand in for its functions, and only those of the heap have stubs. */
void scopes_inspect_namespaces(const struct r_debug_extended *first, module_visitor *also_inspect)
{
    if (first->base.r_version < 2)
        return;
    for (const struct r_debug_extended *list = first->r_next; list; list = list->r_next) {
        if (list->base.r_state != RT_ADD)
            continue;
        for (const struct link_map *module = list->base.r_map; module; module = module->l_next) {
            if (also_inspect)
                also_inspect(module);
            if (!rebind_heap_functions(module) || has_own_way_to_allocator(module) ||
                module_imports(module, is_mapping_function, NULL))
                unhooked_note_bypass(RING_BYPASS_NAMESPACE, module);
        }
    }
}
