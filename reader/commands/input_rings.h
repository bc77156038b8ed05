/* What is read when a command line names no source. */
#pragma once

#include "reader/sources/open.h"

/* The newest process tree in the trace folder, which a note on stderr names. NULL on failure. */
struct source *open_newest_rings(struct trace *trace, const struct open_options *options,
                                 GError **error);
