#include "preload/loader/lookup.h"

#include "preload/loader/find_object.h"
#include "preload/loader/relocation.h"

struct link_map *module_at(const void *address)
{
    struct dl_find_object found;
    return find_object(address, &found) ? found.dlfo_link_map : NULL;
}

struct link_map *own_module(void)
{
    return is_relocated() ? module_at((const void *)own_module)
                          : own_module_before_relocation(__builtin_frame_address(0));
}

struct link_map *first_module(void)
{
    struct link_map *module = own_module();
    while (module && module->l_prev)
        module = module->l_prev;
    return module;
}

void *first_definition(const char *name)
{
    void *definition = NULL;
    for (struct link_map *module = first_module(); module && !definition; module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        definition = symbol_table_find(&table, name);
    }
    return definition;
}
