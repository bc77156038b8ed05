/* Where processes have seen their modules' files, other than at the modules' paths: behind a link
 * that may change, or in a folder that was renamed. What one process saw serves all that used the
 * same path, since a file is checked before it is used. Thread-safe. */
#pragma once

#include <glib.h>

void moved_files_add(const char *path, const char *seen_at);

/* The places (char) of the files that were known as `path`, the latest first. */
GPtrArray *moved_files_of(const char *path);
