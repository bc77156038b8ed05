/* Reads the parts of files that a process has copied into its ring. */
#pragma once

#include "reader/model/file_parts.h"
#include "ringbuf/read/view.h"

/* A copy of the list that starts at `entry`; NULL if there is none, or it is damaged. */
struct file_part *saved_file_parts(const struct ring_view *view, ring_ref entry);

/* The same for the module at `entry`. */
struct file_part *saved_module_parts(const struct ring_view *view, uint64_t entry);
struct file_part *saved_module_symbols(const struct ring_view *view, uint64_t entry);

/* Where the process last saw the module's file, if not at its path; else NULL. The caller frees it.
 */
char *saved_module_place(const struct ring_view *view, uint64_t entry);
