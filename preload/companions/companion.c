#include "preload/companions/companion.h"

#include <stdatomic.h>

#include "preload/loader/allocators.h"
#include "preload/loader/exports.h"
#include "preload/loader/image.h"
#include "preload/loader/next.h"
#include "preload/system/hook.h"
#include "preload/system/text.h"

/* The linker marks the ends of the section. */
extern __attribute__((visibility("hidden"))) struct hook first_hook[] __asm__("__start_hooks");
extern __attribute__((visibility("hidden"))) struct hook end_of_hooks[] __asm__("__stop_hooks");

static const struct link_map *allocator;
static const struct companion_services *services;
static atomic_bool is_ready;

static void *find_in(const struct link_map *module, const char *name)
{
    struct symbol_table table = symbol_table_of(module);
    /* The C library still has cfree, for old programs. */
    table.versions = NULL;
    return symbol_table_find(&table, name);
}

void *companion_find(const char *name)
{
    return allocator ? find_in(allocator, name) : NULL;
}

static void *find_after(const struct link_map *module, const char *name)
{
    void *definition = NULL;
    while (!definition && (module = module->l_next))
        definition = find_in(module, name);
    return definition;
}

static const struct hook *hook_named(const char *name)
{
    for (const struct hook *hook = first_hook; hook < end_of_hooks; hook++)
        if (text_equals(hook->name, name))
            return hook;
    return NULL;
}

/* The allocator's calls to itself are none of the program's, so they are led past the hooks. And a
 * weak reference to what only this library defines must read as NULL, as it does untraced. */
static void rebind(const struct link_map *module, const struct symbol_table *table,
                   const struct relocations *relocations)
{
    for (size_t i = 0; i < relocations->count; i++) {
        const ElfW(Rela) *relocation = &relocations->first[i];
        const ElfW(Sym) *symbol = &table->symbols[ELF64_R_SYM(relocation->r_info)];
        bool is_own = module == allocator && symbol->st_shndx != SHN_UNDEF;
        bool is_weak = symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
        const struct hook *hook =
            is_own || is_weak ? hook_named(table->strings + symbol->st_name) : NULL;
        if (!hook || (is_weak && hook->next))
            continue;
        uintptr_t slot = module->l_addr + relocation->r_offset;
        const struct link_map *target = module_at(*(void **)slot);
        /* A slot that is yet to be bound points into its own module. */
        if (target == own_module() || (is_own && target == module))
            module_overwrite(module, slot, &hook->next, sizeof hook->next);
    }
}

/* For a program that asks the allocator's library itself, with dlsym. */
static void point_allocators_symbols_at_hooks(void)
{
    struct symbol_table own = symbol_table_of(own_module());
    struct symbol_table table = symbol_table_of(allocator);
    for (const struct hook *hook = first_hook; hook < end_of_hooks; hook++) {
        const ElfW(Sym) *symbol = symbol_table_entry(&table, hook->name);
        if (symbol && module_at(hook->next) == allocator)
            module_point_symbol_at(allocator, symbol, symbol_table_find(&own, hook->name));
    }
}

static void find_definitions(void)
{
    const struct link_map *own = own_module();
    allocator = allocator_module_after(own, allocator_family_of(companion_family));
    for (struct hook *hook = first_hook; hook < end_of_hooks; hook++) {
        hook->next = find_after(own, hook->name);
        if (!hook->next)
            exports_hide(hook->name);
    }
    for (const struct link_map *module = first_module(); module; module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        rebind(module, &table, &table.data_relocations);
        rebind(module, &table, &table.call_relocations);
    }
    const struct companion_services *found = find_after(first_module(), COMPANION_SERVICES_NAME);
    if (allocator && found && found->call_size == sizeof(struct heap_call)) {
        services = found;
        point_allocators_symbols_at_hooks();
    }
}

const struct companion_services *companion_services(void)
{
    if (__builtin_expect(!atomic_load_explicit(&is_ready, memory_order_acquire), 0)) {
        find_definitions();
        atomic_store_explicit(&is_ready, true, memory_order_release);
    }
    return services;
}

/* Only forwards. loader/musl.c says why it is there. */
HOOK int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                           exit_handler *loader_fini, void *stack_end)
{
    __typeof__(__libc_start_main) *start = find_after(own_module(), "__libc_start_main");
    return start(main, argc, argv, init, fini, loader_fini, stack_end);
}

/* The library is linked to start first, before any other can probe for its names. */
__attribute__((constructor)) static void start_first(void)
{
    companion_services();
}
