/* What the shim uses of a C library that is newer than glibc 2.28, and what it does without.
 * Nothing of this may be linked: the loader would refuse to start a program on an older one. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Call it once, when the loader has finished. */
void older_glibc_resolve(void);

/* Whether it is certain that the process has one thread. */
bool is_single_threaded(void);

/* Before glibc 2.32 that is known only from this, which comes before a thread is created. */
void note_second_thread(void);

/* Before glibc 2.34, threads, dlclose and forkpty are in libraries of their own, which a plugin may
 * be the first to need. The module with this soname, or NULL. It takes the loader's lock. */
const struct link_map *module_loaded_later(const char *soname);

/* A function of such a module, or NULL. It must not be kept, as the module may be unloaded. */
void *function_loaded_later(const char *soname, const char *name);
