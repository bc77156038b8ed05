/* Finds the allocators that are linked into a process's libraries, where no hook sees their calls.
 */
#pragma once

#include "reader/model/trace.h"

/* Of `suspects`, a path a line, those that have one; in the same form, and kept by the trace. NULL
 * for none. `running_pid` is 0 or less if the process is out of reach. */
const char *libraries_with_heaps(struct trace *trace, const char *suspects, int32_t running_pid);
