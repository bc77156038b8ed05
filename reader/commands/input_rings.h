/* The ways in which a command line names ring files. Each returns NULL on failure. */
#pragma once

#include "reader/sources/ring/window.h"
#include "reader/sources/source.h"

/* A running process and its descendants. */
struct source *open_rings_of_process(struct trace *trace, int pid, bool follow, GError **error);

/* Exactly these files, and every ring in these folders. `paths` ends with NULL. */
struct source *open_rings_at_paths(struct trace *trace, char *const *paths, bool follow,
                                   GError **error);

/* The newest process tree in the trace folder, which a note on stderr names. */
struct source *open_newest_rings(struct trace *trace, bool follow, GError **error);

/* Records a running process and its descendants for a while. */
struct source *open_window_on_process(struct trace *trace, int pid,
                                      const struct window_options *window, GError **error);
