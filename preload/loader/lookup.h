/* Finds the loaded modules, without a lock. */
#pragma once

#include "preload/loader/symbol_table.h"

/* The module that holds `address`, or NULL. */
struct link_map *module_at(const void *address);

struct link_map *own_module(void);

/* The executable; `l_next` leads through the others in the order in which they are searched. */
struct link_map *first_module(void);

/* What the loader would bind an initial module's reference to, or NULL. */
void *first_definition(const char *name);
