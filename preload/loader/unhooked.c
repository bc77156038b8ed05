#include "preload/loader/unhooked.h"

#include "preload/loader/code_ranges.h"
#include "preload/loader/heap_suspects.h"
#include "preload/system/text.h"

/* The first module that was found, and how its calls get past. */
static _Atomic enum ring_bypass bypass;
static char bypassing_module[RING_BYPASS_NAME_SIZE];
static _Atomic enum trace_call missed_family;

void unhooked_note_bypass(enum ring_bypass how, const struct link_map *module)
{
    if (bypass)
        return;
    const char *name = module->l_name;
    for (const char *at = name; *at; at++)
        if (*at == '/')
            name = at + 1;
    struct text copy = text_in(bypassing_module, sizeof bypassing_module);
    text_add(&copy, name);
    bypass = how;
}

void unhooked_note_in(struct ring_writer *ring)
{
    struct ring_header *header = ring->header;
    heap_suspects_note_in(ring);
    if (missed_family && !header->missed_calls)
        header->missed_calls = missed_family;
    if (bypass && !header->bypass) {
        struct text copy = text_in(header->bypassing_module, sizeof header->bypassing_module);
        text_add(&copy, bypassing_module);
        header->bypass = bypass;
    }
}

static bool any_module_calls(const struct allocator_family *family)
{
    for (const struct link_map *module = first_module(); module; module = module->l_next)
        if (module_calls_allocator(module, family))
            return true;
    return false;
}

/* Then the program has loaded it by name, in order to look its functions up. */
static bool no_module_needs(const struct link_map *library)
{
    const char *soname = symbol_table_of(library).soname;
    for (const struct link_map *module = first_module(); module; module = module->l_next)
        if (module_needs(module, soname))
            return false;
    return true;
}

/* A companion hooks only an allocator that was there at the start. */
static bool family_is_hooked(const struct allocator_family *family)
{
    return code_ranges.companions[family - allocator_families].size;
}

/* Such as rpmalloc or sn_calloc. */
static bool is_other_name_for_malloc(const char *name)
{
    static const char endings[][16] = {"malloc", "calloc", "realloc", "memalign", "aligned_alloc"};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (text_ends_with(name, endings[i]))
            return !module_defines(own_module(), name);
    return false;
}

bool unhooked_has_entry_points(const struct link_map *module)
{
    const struct allocator_family *family = allocator_family_in(module);
    return family
               ? !family_is_hooked(family) || module != allocator_module_after(own_module(), family)
               : code_is_allocators((uintptr_t)module->l_ld);
}

bool unhooked_is_entry_point(const struct link_map *module, const char *name)
{
    const struct allocator_family *family = allocator_family_in(module);
    if (family)
        return allocator_has_entry_point(family, name);
    return is_other_name_for_malloc(name) ||
           (!allocator_defines(module->l_ld) && text_ends_with(name, "free"));
}

void unhooked_note_calls_to(const struct link_map *module)
{
    const struct allocator_family *family = allocator_family_in(module);
    if (family && !family_is_hooked(family))
        missed_family = family->call;
    else
        unhooked_note_bypass(RING_BYPASS_DIRECT_CALLS, module);
}

static bool is_entry_point_in(const char *name, void *library)
{
    return module_defines(library, name) && unhooked_is_entry_point(library, name);
}

/* The mappings of an allocator and its backend are left out, so nothing would show of such blocks.
 * One in the executable is patched, and most of what that exports is no allocator's. */
static void inspect_calls_into(struct address_range code, const struct link_map *module)
{
    struct link_map *library = code.size ? module_at((const void *)code.start) : NULL;
    if (library && library->l_prev && !allocator_family_in(library) &&
        code_is_allocators(code.start) && module_imports(module, is_entry_point_in, library))
        unhooked_note_calls_to(library);
}

static void inspect_calls_to_unknown_allocator(const struct link_map *module)
{
    if (code_is_allocators((uintptr_t)module->l_ld))
        return;
    inspect_calls_into(code_ranges.allocator, module);
    inspect_calls_into(code_ranges.backend, module);
}

void unhooked_inspect_initial_modules(void)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++) {
        const struct allocator_family *family = &allocator_families[i];
        if (!family_is_hooked(family) && allocator_module_after(own_module(), family) &&
            any_module_calls(family))
            missed_family = family->call;
    }
    for (const struct link_map *module = first_module(); module; module = module->l_next) {
        inspect_calls_to_unknown_allocator(module);
        heap_suspects_consider(module);
    }
}

void unhooked_inspect_new_module(const struct link_map *module)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT && !missed_family; i++) {
        const struct allocator_family *family = &allocator_families[i];
        if (family_is_hooked(family))
            continue;
        /* A library is mapped before the allocator that it needs. */
        if (module_defines(module, family->mark)
                ? any_module_calls(family) || no_module_needs(module)
                : allocator_module_after(own_module(), family) &&
                      module_calls_allocator(module, family))
            missed_family = family->call;
    }
    inspect_calls_to_unknown_allocator(module);
    heap_suspects_consider(module);
}
