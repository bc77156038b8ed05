/* Processes as /proc shows them, across pid and time namespaces. Nothing here allocates, takes a
 * lock or changes errno, so the shim and readers share it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ringbuf/format/layout.h"

/* What the caller's time namespace adds to the machine's clocks. */
struct clock_offsets {
    int64_t monotonic_ns, boottime_ns;
};

/* The caller's own namespaces, and buffers that are too large for the shim's stack. */
struct procfs {
    uint32_t pid_namespace; /* 0 without /proc */
    struct clock_offsets offsets;
    char path[64];
    char text[2048];
    _Alignas(8) char listing[1024];
};

/* Pids here are those of /proc, which may be mounted from an outer namespace. */
struct procfs_process {
    int32_t pid, parent_pid;
    bool has_ended;              /* it only waits to be reaped */
    uint64_t start_jiffies;      /* on the machine's clock, whatever the time namespace */
    uint64_t stack_start;        /* moves at an exec, given ASLR; 0 if the caller may not know it */
    uint64_t faults_of_children; /* minor ones, of those that it has waited for */
};

enum { PROCFS_SELF = 0, PROCFS_GONE = -1, PROCFS_OUT_OF_SIGHT = -2 };

void procfs_init(struct procfs *procfs);

/* The inode number of the caller's pid namespace; 0 without /proc. */
uint32_t procfs_own_pid_namespace(void);

/* The user that the caller is outside its user namespace, if that has only one, as a sandbox's
 * does. Else its effective user. */
uint32_t procfs_outer_user(void);

/* `pid` may be PROCFS_SELF. False, with `process` zeroed, if there is no such process. */
bool procfs_read(struct procfs *procfs, int32_t pid, struct procfs_process *process);

/* Whether `process` began as the ring's writer did, which tells it from others that have had its
 * pid: at the same time, or if the writer had no /proc to learn that, with the same stack. */
bool procfs_started_as(const struct procfs_process *process, const struct ring_header *header);

/* Gives `key` the pid and namespace that a process has for itself, if the caller may read them. */
void procfs_read_own_pid_of(struct procfs *procfs, int32_t pid, struct ring_process_key *key);

/* The pid under which /proc shows a ring's writer; or PROCFS_GONE; or PROCFS_OUT_OF_SIGHT if it is
 * not there, but may be in a namespace that this /proc does not show. For a process of another
 * namespace, this reads all of /proc. */
int32_t procfs_find(struct procfs *procfs, const struct ring_header *header);
