/* Leads to the hooks those modules that do not look in libtrace.so first: the ones loaded with
 * RTLD_DEEPBIND or by dlmopen, and those that call dlsym. Before they look, the symbols that they
 * will find are made to point at a hook or a stub. The loader's lock must be held, or the process
 * be starting.
 *
 * Each is false if a function was left as it was. */
#pragma once

#include "preload/loader/symbol_table.h"

/* For all that the hooks forward to, and the heap functions of other initial modules. */
bool rebind_initial_modules(void);

/* For only their heap and mapping functions, as far as it can. */
void rebind_initial_allocators(void);

bool has_heap_functions(const struct symbol_table *table);

/* For the heap functions that the module defines, if any. It need not be relocated yet. */
bool rebind_heap_functions(const struct link_map *module);

/* For the operators of a module that defines malloc too, and so need not call that for them. */
void rebind_operators_of_allocator(const struct link_map *module);

/* The loader is about to free this block, which may be a module's link_map. */
void rebinding_loader_frees(const void *block);
