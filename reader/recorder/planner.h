/* Answers the programs of one run, each of which asks at its start how to patch the allocator in
 * its executable. See ringbuf/format/patches.h. It works on a thread of its own. */
#pragma once

#include "reader/patch/pools.h"

struct planner;

/* NULL if the folder cannot hold a FIFO; no program then waits. `pools` may be NULL. */
struct planner *planner_new(const char *run_folder, GArray *pools);

/* Call it after the fork: glibc takes over two signals for a first thread, and the program would
 * not inherit that they were ignored. This and the rest accept NULL. */
void planner_start(struct planner *planner);

/* Prints why executables were refused since the last call. */
void planner_print_notes(struct planner *planner);

/* Also removes its files. */
void planner_stop(struct planner *planner);
