/* Why some or all of a process's allocator calls are not in its ring. */
#pragma once

#include "reader/model/trace.h"
#include "ringbuf/format/layout.h"

/* A string of the trace's that completes "was not traced: ", or NULL. The answer can change while
 * the process runs. */
const char *obstacle_in(struct trace *trace, const struct ring_header *header,
                        const char *executable);
