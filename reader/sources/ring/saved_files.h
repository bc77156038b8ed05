/* Reads the parts of files that a process has copied into its ring. */
#pragma once

#include "reader/model/code.h"
#include "reader/model/file_parts.h"
#include "ringbuf/read/view.h"

/* A copy of the list that starts at `entry`; NULL if there is none, or it is damaged. */
struct file_part *saved_file_parts(const struct ring_view *view, ring_ref entry);

/* Gives the module what was saved of the one at `entry`, if that is more than it has. */
void take_saved_module(struct module *module, const struct ring_view *view, uint64_t entry);
