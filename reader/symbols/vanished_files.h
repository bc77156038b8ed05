/* Finds the files that a running process still holds, but that no path leads to: those that were
 * deleted or replaced, and memfds. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The links (char) under /proc to each such file that was once at `path`. The kernel lets only a
 * privileged reader open those that are merely mapped. */
GPtrArray *vanished_file_links(int32_t pid, const char *path);
