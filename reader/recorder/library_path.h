/* The libtrace.so that belongs to this tracereader. */
#pragma once

#include <glib.h>

/* An absolute path that works in LD_PRELOAD, or NULL; the caller frees it. If the library's own
 * path has a character that the loader would split or expand, this is a link to it. */
char *library_path(GError **error);

/* The same for one of its companions, and for any library by its absolute path. */
char *own_library_path(const char *name, GError **error);
char *preloadable_path(const char *library, GError **error);
