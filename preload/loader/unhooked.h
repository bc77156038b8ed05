/* Finds code whose calls to an allocator go past the hooks, so that no reader takes the trace for
 * complete. It goes by what a module imports, before the module can run. A forked child keeps what
 * was found. */
#pragma once

#include <link.h>
#include <stdbool.h>

#include "ringbuf/write/writer.h"

/* Needs `code_ranges`. */
void unhooked_inspect_initial_modules(void);

/* For a module that the loader has mapped, and is about to bind. Its lock must be held. */
void unhooked_inspect_new_module(const struct link_map *module);

/* Whether the module is an allocator with functions of its own that no companion hooks, and whether
 * a name in such a module is one of them. */
bool unhooked_has_entry_points(const struct link_map *module);
bool unhooked_is_entry_point(const struct link_map *module, const char *name);

/* The program calls an allocator's library past the hooks. */
void unhooked_note_calls_to(const struct link_map *module);

void unhooked_note_bypass(enum ring_bypass how, const struct link_map *module);

/* Stores what has been found so far. */
void unhooked_note_in(struct ring_writer *ring);
