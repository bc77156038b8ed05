/* The folders that the user named, searched by build id whatever their files are called. */
#pragma once

#include <glib.h>

/* Maps each build id to a GPtrArray of the paths, under `folders`, of the ELF files that have it.
 * What the user should know is pushed to `notes`. */
GHashTable *debug_folders_index(char *const *folders, GAsyncQueue *notes);
