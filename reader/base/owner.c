#include "reader/base/owner.h"

#include <stdbool.h>

struct possession {
    struct possession *older;
    void *thing;
    GDestroyNotify destroy;
};

struct owner {
    struct possession *newest;
};

struct owner *owner_new(void)
{
    return g_new0(struct owner, 1);
}

void owner_free(struct owner *owner)
{
    while (owner->newest) {
        g_autofree struct possession *possession = owner->newest;
        owner->newest = possession->older;
        possession->destroy(possession->thing);
    }
    g_free(owner);
}

void *own(struct owner *owner, void *thing, GDestroyNotify destroy)
{
    struct possession possession = {owner->newest, thing, destroy};
    owner->newest = g_memdup2(&possession, sizeof possession);
    return thing;
}

GArray *owned_array(struct owner *owner, size_t element_size)
{
    return own(owner, g_array_new(false, true, element_size), (GDestroyNotify)g_array_unref);
}

GPtrArray *owned_pointers(struct owner *owner, GDestroyNotify free_element)
{
    return own(owner, g_ptr_array_new_with_free_func(free_element),
               (GDestroyNotify)g_ptr_array_unref);
}

GHashTable *owned_table(struct owner *owner, GHashFunc hash, GEqualFunc equal,
                        GDestroyNotify free_key, GDestroyNotify free_value)
{
    return own(owner, g_hash_table_new_full(hash, equal, free_key, free_value),
               (GDestroyNotify)g_hash_table_unref);
}
