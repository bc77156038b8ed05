/* Finds the modules that do not look in libtrace.so first, as after RTLD_DEEPBIND and dlmopen, and
 * has them rebound. What that cannot cover is noted as unhooked. The loader's lock must be held. */
#pragma once

#include <link.h>
#include <stdbool.h>

typedef void module_visitor(const struct link_map *module);

/* For a module that the loader has mapped, and is about to bind. */
void scopes_inspect_new_module(const struct link_map *module, bool is_attached);

/* Looks at the namespaces of dlmopen, whenever the loader may be adding to one. `also_inspect` may
 * be NULL. */
void scopes_inspect_namespaces(const struct r_debug_extended *first, module_visitor *also_inspect);
