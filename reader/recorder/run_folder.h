/* The private folder, within the trace folder, for the rings of a program that tracereader runs.
 * It is locked while they are being read. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct run_folder {
    char *path; /* absolute */
    int fd;
};

/* Also creates `trace_folder` if that is missing. */
bool run_folder_create(struct run_folder *folder, const char *trace_folder, GError **error);

/* Unlocks it, and unless it is to be kept, removes it with all its files. */
void run_folder_close(struct run_folder *folder, bool keep);

/* For one that no recorder uses. What a killed one left for its own purposes does not count. */
void run_folder_remove_if_empty(const char *path);

/* The paths of the run folders in `trace_folder`. Those `in_use` are left out unless asked for. */
GPtrArray *run_folders_in(const char *trace_folder, bool in_use);
