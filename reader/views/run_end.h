/* How a run of several processes ended, in a few words. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/output.h"

/* The process whose end stands for the run's. A daemon's first process exits with 0 at once, so it
 * is the one that fared worst among the first and those that outlived it. `stats` has a process. */
const struct process *process_that_ends_run(const struct stats *stats);

/* As print_process_end() for that process, after its pid if it is not the first. */
void print_run_end(struct output *out, const struct stats *stats);

/* A line that says which process died and how, if one did. */
void print_death(struct output *out, const struct live_scope *live);
