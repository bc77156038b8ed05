/* Holding all threads of another process still for a while. No signal is sent to it, its own
 * signals stay pending, and if this process dies the kernel lets it go. */
#pragma once

#include "reader/base/error.h"
#include "reader/inspect/registers.h"

struct stopped_thread {
    pid_t tid;                  /* in this process's namespace */
    pid_t id_in_proc;           /* see namespaces.h */
    struct registers registers; /* with which it will go on */
    bool was_stopped;           /* by job control, and so will stay stopped */
};

struct stopped_process {
    pid_t pid;                            /* in /proc */
    const struct stopped_thread *threads; /* the first thread, if it lives, then by id */
    size_t thread_count;                  /* at least 1 */
};

typedef bool stopped_work(const struct stopped_process *process, void *data, GError **error);

/* Stops the process, calls `work`, lets the process go, and returns what `work` did. Fails without
 * calling it if the kernel refuses, or a thread does not stop within some seconds.
 *
 * `work` runs on a thread of its own, which is the tracer, while the caller waits. It may make any
 * ptrace request, and must leave each thread in a stop. No other thread may wait for the process
 * meanwhile. `stopped_ns`, unless NULL, gets the time for which any thread was held. */
bool process_while_stopped(pid_t pid, stopped_work *work, void *data, uint64_t *stopped_ns,
                           GError **error);
