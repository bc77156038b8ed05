/* A .trace as a source. */
#pragma once

#include "reader/model/source.h"

/* Takes over `fd`, also on failure. A pipe is read to its end before this returns. `name` is for
 * messages. NULL for a file that is unreadable, foreign or newer; any later fault ends the stream,
 * with `trace->damaged` and a note. */
struct source *trace_reader_open(struct trace *trace, int fd, const char *name, GError **error);

/* Whether the regular file at `path` starts as a .trace does. */
bool is_trace_file(const char *path);
