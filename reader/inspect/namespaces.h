/* /proc may be that of an outer pid namespace, as after `unshare -pf`. Its ids then mean other
 * processes to system calls. The reader names processes by /proc's ids, and translates here. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool proc_is_of_own_namespace(void);

/* This process's id in /proc, or -1. */
pid_t proc_own_id(void);

/* What system calls take for a process or thread in /proc. -1 with errno if they cannot reach it.
 */
pid_t proc_id_for_calls(pid_t id);

/* The reverse, for a process. */
pid_t proc_id_of(pid_t pid_for_calls);
