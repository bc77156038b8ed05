/* Notices an allocator that is linked into a library for that library's use alone, as pyarrow's and
 * polars' are. No hook sees its calls, but it shows itself by mapping memory. */
#pragma once

#include "reader/model/trace.h"

/* Lists the module that made the mapping among what was not traced, if it has one. `judged` is the
 * process's set of modules that have been looked at. */
void library_heaps_note_mapping(struct trace *trace, uint32_t process, uint32_t stack,
                                GHashTable *judged);
