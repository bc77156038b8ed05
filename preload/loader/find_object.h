/* Finds the module that holds an address, also before glibc 2.35, which added _dl_find_object. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

/* As _dl_find_object, but true if it found one. Takes no lock, and is safe in signal handlers.
 * Before glibc 2.35 it knows the first namespace only, and also modules that are not yet bound. */
bool find_object(const void *address, struct dl_find_object *found);

/* Must be called before the loader frees a block that may be a module's link_map. */
void find_object_loader_frees(void);
