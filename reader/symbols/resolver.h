/* Looks up addresses in any module, for any thread, within a bound on memory. It never touches the
 * trace, which is for one thread at a time. */
#pragma once

#include <glib.h>

#include "reader/model/code.h"

struct resolver;

/* `debug_folders` ends with NULL, or is NULL. */
struct resolver *resolver_new(const char *const *debug_folders);
void resolver_free(struct resolver *resolver);

/* The caller frees the result with g_free(). Its strings last as long as the resolver. */
struct symbol *resolver_find(struct resolver *resolver, const struct module *module,
                             uint64_t address);

/* The next line for the user, which the caller frees, or NULL. Never waits for a look-up. */
char *resolver_take_note(struct resolver *resolver);
