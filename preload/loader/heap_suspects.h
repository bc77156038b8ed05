/* Lists the libraries that may have an allocator linked in for their own use, as pyarrow's and
 * polars' do. No hook sees such calls. A reader looks into the files, since doing that here would
 * make their pages resident. A forked child keeps the list. */
#pragma once

#include <link.h>

#include "ringbuf/write/writer.h"

/* The loader's lock must be held, or the process be starting. */
void heap_suspects_consider(const struct link_map *module);

/* Stores the list, if the ring has not got all of it. */
void heap_suspects_note_in(struct ring_writer *ring);
