/* Go starts programs by its own system calls, which no hook sees. So nothing shows that all the
 * children of a Go program have left rings, unless it had none. */
#pragma once

#include "reader/model/trace.h"

struct go_parents {
    GHashTable *executables; /* those that were looked at -> whether they can start programs */
    int32_t pid;             /* of one process that can; 0 if there is none */
    bool are_several;
    int32_t childless_pid; /* the kernel has said so */
};

/* For a process that runs Go. It may be given again. */
void go_parents_note(struct go_parents *parents, const struct process *process);

/* Adds an untraced program to the trace, if one may have run. */
void go_parents_report(const struct go_parents *parents, struct trace *trace);

void go_parents_clear(struct go_parents *parents);
