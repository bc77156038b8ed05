/* Answers the programs of one run, each of which asks at its start how to patch the allocator in
 * its executable. See ringbuf/format/patches.h. It works on a thread of its own. */
#pragma once

#include "reader/patch/pools.h"

struct planner;

/* NULL if the folder cannot hold a FIFO; no program then waits. `pools` may be NULL. */
struct planner *planner_start(const char *run_folder, GArray *pools);

/* Prints why executables were refused since the last call. Both accept NULL. */
void planner_print_notes(struct planner *planner);

/* Also removes its files. */
void planner_stop(struct planner *planner);
