#include "preload/loader/operators.h"

#include "preload/loader/allocators.h"
#include "preload/system/text.h"

struct operators operators;

#define OPERATOR_NAME(name) #name,
const char operator_names[OPERATOR_COUNT][OPERATOR_NAME_SIZE] = {FOR_EACH_OPERATOR(OPERATOR_NAME)};

static bool is_cxx_runtime(const struct symbol_table *table)
{
    return text_after(table->soname, "libstdc++.so") || text_after(table->soname, "libc++.so") ||
           text_after(table->soname, "libc++abi.so");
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

/* Returns whether the module has a form that no earlier one has. */
static bool take_operators(const struct symbol_table *table, enum operator_route route)
{
    bool took_any = false;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        if (!operators.next[i] &&
            (operators.next[i] = symbol_table_find(table, operator_names[i]))) {
            operators.routes[i] = route;
            took_any = true;
        }
    }
    return took_any;
}

void operators_resolve(const struct link_map *allocator, bool sees_malloc)
{
    const struct link_map *own = own_module();
    /* The runtime's forms call each other, so one replaced form can change them all. */
    bool any_is_replaced = false;
    for (const struct link_map *module = first_module(); module != own; module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        any_is_replaced |= defines_an_operator(&table);
    }
    for (const struct link_map *module = own->l_next; module; module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        bool is_allocator = module == allocator || module_is_known_allocator(module);
        if (take_operators(&table, is_allocator ? ROUTE_ALLOCATOR : ROUTE_PROGRAM))
            any_is_replaced |= !is_cxx_runtime(&table);
    }
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (!operators.next[i] || (sees_malloc && !any_is_replaced))
            operators.routes[i] = ROUTE_MALLOC;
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
    struct operator_search search = {operator_names[index], operators.next[index]};
    if (!search.found)
        dl_iterate_phdr(search_module, &search);
    return search.found;
}
