/* Finds the pointers to a stopped process's blocks from outside them. */
#pragma once

#include "reader/scan/snapshot.h"

/* Fills the snapshot's roots from its regions and threads. With `heap_has_strangers`, the
 * allocator's memory holds data of the program's that is in no listed block, and so is searched
 * too; as is the break's, if the program moves that. Only for the thread that stopped the process.
 */
void find_roots(struct snapshot *snapshot, bool heap_has_strangers);

/* An allocator's data is no root, but it may get blocks for itself through malloc, as tcmalloc
 * does. This makes roots of those. The process need not be stopped. */
void keep_allocators_own(struct snapshot *snapshot);
