/* Whose blocks "still allocated" means. What an ended process left is gone, so a sum over all makes
 * sense only for a run that is over, and is no answer for a service or for its restarts. */
#pragma once

#include <glib.h>

#include "reader/model/trace.h"

enum live_of {
    LIVE_OF_ALL,     /* none runs: each process at its end */
    LIVE_OF_RUNNING, /* now, or at the end of the window */
    LIVE_OF_KILLED,  /* a program was restarted: those that died in the last run that had a death */
};

struct live_scope {
    enum live_of of;
    const struct process *victim; /* the largest to die in that run, whatever `of` is; or NULL */
    uint64_t victims_run;         /* see run_key_of() */
    unsigned counted, left_out;   /* processes */
};

struct live_candidate {
    const struct process *process;
    bool has_ended;
    uint64_t peak_bytes;
};

/* `candidates` has a struct live_candidate for each selected process. */
struct live_scope live_scope_choose(const struct trace *trace, const GArray *candidates);

bool live_scope_counts(const struct live_scope *scope, const struct trace *trace,
                       const struct process *process, bool has_ended);

const char *live_of_name(enum live_of of);

/* Names a started program together with its forks. Never 0. */
uint64_t run_key_of(const struct trace *trace, const struct process *process);
