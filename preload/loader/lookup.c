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
    return is_relocated() ? module_at((const void *)own_module) : own_module_before_relocation();
}

struct link_map *first_module(void)
{
    struct link_map *module = own_module();
    while (module && module->l_prev)
        module = module->l_prev;
    return module;
}
