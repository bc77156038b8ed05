/* A pid names a process only within its namespace, so pids from rings are compared through this. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "ringbuf/format/identity.h"

struct scoped_pid {
    int32_t pid;
    uint32_t namespace; /* 0 if unknown, for want of /proc; that matches any */
};

static inline struct scoped_pid scoped_pid_of(const struct ring_process_key *process)
{
    return (struct scoped_pid){process->pid, process->pid_namespace};
}

/* A pid that `process` has reported, such as its child's. */
static inline struct scoped_pid pid_seen_by(const struct ring_process_key *process, int32_t pid)
{
    return (struct scoped_pid){pid, process->pid_namespace};
}

/* A pid that the reader has from the kernel. */
struct scoped_pid pid_seen_here(int32_t pid);

bool pids_are_equal(struct scoped_pid a, struct scoped_pid b);

/* Whether kill() and the like would understand it. */
bool pid_is_local(struct scoped_pid pid);

/* False only if the reader can tell that no process has it. */
bool pid_may_exist(struct scoped_pid pid);

/* What a process in /proc takes for its own pid. */
int pid_in_own_namespace(int pid);

/* A table whose keys are made by pid_key(). `free_value` may be NULL. */
GHashTable *pid_table_new(GDestroyNotify free_value);
void *pid_key(struct scoped_pid pid);
