/* What root's `ls` shows beside its own folder. */
#pragma once

#include "reader/sources/ring/catalog.h"

/* Adds the other users' default folders next to `own_folder`, and the folders that their running
 * processes write to, wherever those are. What cannot be read is left out. */
void add_other_users_rings(struct catalog *catalog, const char *own_folder);
