/* What /proc says of another process and its threads. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The contents of /proc/ID/NAME, which the caller frees; or NULL. `size` may be NULL. */
char *proc_read(pid_t id, const char *name, size_t *size, GError **error);

/* A descriptor of that file, or -1 with errno. */
int proc_open(pid_t id, const char *name, int flags);

/* What follows "NAME:" in a thread's or process's status, or NULL. The caller frees it. */
char *proc_status_field(pid_t id, const char *name);

/* The first number of that, or -1. */
long proc_status_number(pid_t id, const char *name);

/* Its name, made safe for a terminal. The caller frees it. */
char *proc_safe_name(pid_t id);

/* Also true of one that has ended and was not yet waited for. */
bool proc_thread_has_ended(pid_t tid);

/* The ids, as pid_t, of a process's threads, its first thread first. Empty if it is gone. */
GArray *proc_thread_ids(pid_t pid);

/* Those of all processes. */
GArray *proc_process_ids(void);

/* Those of a process's children that have not ended. */
GArray *proc_child_ids(pid_t pid);

/* A thread through which the process's memory can be reached: once its first thread has ended, the
 * process's own id no longer serves. */
pid_t proc_live_thread(pid_t pid);

/* Its RSS; 0 if it has ended. */
uint64_t proc_resident_bytes(pid_t pid);

/* The way from here to what the process knows as `path`. The caller frees it. */
char *proc_path_inside(pid_t pid, const char *path);
