/* What the ring says about a module: where it is, which file and build it came from, and its names
 * if that file is gone. Lock-free. */
#pragma once

#include <link.h>

#include "preload/loader/mapped_file.h"
#include "preload/stacks/saved_files.h"

/* 0 without room, or if the loader has not finished with the module. A module that is loaded at the
 * same place again gets the entry that it had, and otherwise `*is_new` is set.
 *
 * Looking whether a file has vanished costs a system call. It is done if `may_have_vanished`, and
 * whenever the module could not be told from another without it. */
ring_ref module_entry(const struct link_map *map, bool may_have_vanished, bool *is_new);

/* Notes where the file is now, for a reader that finds the module's path leading elsewhere. */
void module_entry_locate(ring_ref entry, struct mapped_file file);

/* Returns whether the file has vanished. One that has not is only located, never opened: closing it
 * would end the program's fcntl locks on it. `name` is as for mapped_file_open(), and `closes` as
 * for file_view_open(). */
bool module_entry_save_if_vanished(ring_ref entry, struct mapped_file file, const char *name,
                                   uint64_t closes);

/* For a file that is still in place, and no distribution's. Without a descriptor for it, the
 * program can have no lock on it. */
void module_entry_save_unless_open(ring_ref entry, struct mapped_file file);

/* Saves the symbols of a file that is no distribution's, since a deploy may be followed by a kill.
 * Only as the module is loaded: later, the descriptor could be one that another thread counts on.
 */
void module_entry_save_ahead(ring_ref entry, bool loader_has_just_closed_it);

/* The same for symbols that were too large for that. False if there was nothing to do. */
bool module_entry_save_next_step(ring_ref entry, struct mapped_file file, uint64_t closes,
                                 struct saving_in_steps *saving);
