/* Finds a running process's ring through /proc, which also reaches into containers. */
#pragma once

#include "reader/sources/ring/catalog.h"

/* Adds the ring that the running process `pid` writes, and its tree: see tree_folder.h. NULL,
 * with the cause, if there is no such process or it is not traced. */
struct ring_entry *catalog_add_process(struct catalog *catalog, int pid, GError **error);

/* The path of that ring alone, which the caller frees. */
char *find_ring_of_process(int pid, GError **error);
