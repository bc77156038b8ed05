/* dlsym finds an allocator's functions past the hooks. Once a module imports it, each such function
 * is rebound or gets a tripwire. Other programs are spared the cost: some pages copied, and two
 * system calls for each function. */
#pragma once

#include <link.h>

/* In the first image of a preloaded process whose allocator is traced. */
void dlsym_users_start(void);

/* For a module that the loader has mapped, and is about to bind. Its lock must be held. */
void dlsym_users_inspect_new_module(const struct link_map *module);
