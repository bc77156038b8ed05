/* The libtrace.so that belongs to this tracereader. */
#pragma once

#include <glib.h>

/* An absolute path that works in LD_PRELOAD, or NULL; the caller frees it. If the library's own
 * path has a character that the loader would split or expand, this is a link to it. */
char *library_path(GError **error);
