/* Lists a running process's folder in a time that follows its running tree, and not the number of
 * workers that have ever ended there. */
#pragma once

#include "reader/sources/ring/catalog.h"

/* Adds the rings that may descend from `root`. Of very many, it adds only those of running
 * processes, the newest, the children of `root` that were killed last, and those that link these to
 * `root`; the catalog passes over the rest for good. */
void catalog_add_tree_folder(struct catalog *catalog, const char *folder,
                             const struct ring_entry *root);
