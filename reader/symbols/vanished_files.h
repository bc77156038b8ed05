/* Finds the files that a running process still holds, but that their paths no longer lead to: those
 * that were deleted, replaced or moved, those behind a link that has changed, and memfds. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Paths (char) to try for the file that was once at `path`. Of the links under /proc among them,
 * the kernel lets only a privileged reader open those to files that are merely mapped. */
GPtrArray *vanished_file_links(int32_t pid, const char *path);
