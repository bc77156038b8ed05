/* Frees many things at once, the newest first. A struct whose parts all come from one owner needs
 * no function that frees it. */
#pragma once

#include <glib.h>

struct owner *owner_new(void);
void owner_free(struct owner *owner);

/* Returns `thing`. Nothing is let go of early, so this is not for what comes and goes. */
void *own(struct owner *owner, void *thing, GDestroyNotify destroy);

/* What these give starts as zeros, and so do the elements that an array gains. */
#define owned_new(owner, type) ((type *)own(owner, g_new0(type, 1), g_free))
GArray *owned_array(struct owner *owner, size_t element_size);
GPtrArray *owned_pointers(struct owner *owner, GDestroyNotify free_element);
GHashTable *owned_table(struct owner *owner, GHashFunc hash, GEqualFunc equal,
                        GDestroyNotify free_key, GDestroyNotify free_value);
