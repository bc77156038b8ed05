#include "preload/loader/dlsym_users.h"

#include "preload/loader/next.h"
#include "preload/loader/rebinding.h"
#include "preload/loader/tripwires.h"
#include "preload/loader/unhooked.h"
#include "preload/system/text.h"
#include "ringbuf/format/patches.h"

static enum { NOT_WATCHING, NO_USER_YET, HAS_USER } state;

static void wire_heap_functions(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    for (size_t i = 0; has_heap_functions(&table) && i < STANDARD_SHAPE_COUNT; i++) {
        const ElfW(Sym) *symbol = symbol_table_entry(&table, standard_shapes[i].name);
        if (symbol)
            tripwire_set(module, symbol);
    }
}

static bool is_entry_point(const struct link_map *module, const struct symbol_table *table,
                           const ElfW(Sym) * symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           unhooked_is_entry_point(module, table->strings + symbol->st_name);
}

/* The allocator that serves malloc may jump to its own functions, and such a call would seem to
 * come from the program. So those that it has yet to bind are bound now, as the loader would. */
static void bind_own_calls(const struct link_map *module, const struct symbol_table *table)
{
    for (size_t i = 0; i < table->call_relocations.count; i++) {
        const ElfW(Rela) *relocation = &table->call_relocations.first[i];
        const ElfW(Sym) *symbol = &table->symbols[ELF64_R_SYM(relocation->r_info)];
        uintptr_t slot = module->l_addr + relocation->r_offset;
        if (!is_entry_point(module, table, symbol) || module_at(*(void **)slot) != module)
            continue;
        void *function = first_definition(table->strings + symbol->st_name);
        if (function && function != *(void **)slot)
            module_overwrite(module, slot, &function, sizeof function);
    }
}

static void wire_entry_points(const struct link_map *module)
{
    if (!unhooked_has_entry_points(module))
        return;
    struct symbol_table table = symbol_table_of(module);
    if (code_is_allocators((uintptr_t)module->l_ld))
        bind_own_calls(module, &table);
    for (size_t i = 0, count = symbol_table_size(&table); i < count; i++)
        if (is_entry_point(module, &table, &table.symbols[i]))
            tripwire_set(module, &table.symbols[i]);
}

static void wire(const struct link_map *module)
{
    wire_heap_functions(module);
    wire_entry_points(module);
}

static bool is_lookup(const char *name, void *unused)
{
    (void)unused;
    return text_equals(name, "dlsym") || text_equals(name, "dlvsym");
}

static void look_for_user(const struct link_map *module)
{
    if (!module_imports(module, is_lookup, NULL))
        return;
    state = HAS_USER;
    rebind_initial_allocators();
    for (module = own_module()->l_next; module; module = module->l_next)
        wire(module);
}

void dlsym_users_start(void)
{
    state = NO_USER_YET;
    for (const struct link_map *module = first_module(); module && state == NO_USER_YET;
         module = module->l_next)
        look_for_user(module);
}

void dlsym_users_inspect_new_module(const struct link_map *module)
{
    if (state == HAS_USER)
        wire(module);
    else if (state == NO_USER_YET)
        look_for_user(module);
}
