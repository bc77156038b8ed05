/* The loader runs a library's IFUNC resolvers while it relocates that library, and they may call a
 * hook before this one has had its turn. Until then the shim must use no pointer in initialized
 * data, no function or variable of another library, and no thread-local variable. */
#pragma once

#include <link.h>
#include <stdbool.h>

bool is_relocated(void);

/* Whether thread-local variables are there too. The loader sets them up last, and so wipes what a
 * hook has stored in them. */
bool loader_has_finished(void);

/* The loader's list of modules for debuggers, by the executable's dynamic section; or NULL. Unlike
 * `_r_debug` it is never a stale copy. */
struct r_debug_extended *debug_list_in(const ElfW(Dyn) * dynamic);

/* This library's module, which must follow `module` in the loader's list. */
struct link_map *own_module_from(struct link_map *module);

/* This library's module. It searches the first thread's own stack from `stack` upwards, where
 * Valgrind objects to any word that was never written. */
struct link_map *own_module_before_relocation(const void *stack);
