#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "preload/walker/walker.h"

/* For both sides of any fork, after process_before_fork(). Returns `pid`. */
pid_t note_fork(pid_t pid, const struct walk_origin *origin);

/* For the arguments of syscall(): whether they ask for a copy of the process, on the same stack. */
bool syscall_is_plain_fork(long number, long a, long b);

long fork_by_syscall(long number, long a, long b, long c, long d, long e);
