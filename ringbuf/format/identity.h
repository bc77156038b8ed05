/* Which process image wrote a ring. Part of the file format. */
#pragma once

#include <stdint.h>

/* Pids repeat, so a process is a pid together with the kernel's start time for it. */
struct ring_process_key {
    int32_t pid;
    uint32_t pid_namespace; /* its inode number; 0 without /proc */
    uint64_t start_jiffies; /* outside any time namespace; 0 without /proc */
};

struct ring_identity {
    uint64_t id;                             /* differs for each image */
    uint64_t forked_from;                    /* the id of the image that this is a copy of, or 0 */
    struct ring_process_key process, parent; /* each as it knows itself */
    uint64_t start_ns;                       /* CLOCK_MONOTONIC */
    int64_t start_wall_ns;                   /* CLOCK_REALTIME at the same moment */
};

/* What getppid() gave: 0 for a parent in an outer pid namespace. */
static inline int32_t ring_identity_ppid(const struct ring_identity *identity)
{
    return identity->parent.pid_namespace == identity->process.pid_namespace ? identity->parent.pid
                                                                             : 0;
}

/* A ring's file is named by the same two numbers, so a reader can find it by its id. */
static inline uint64_t ring_id_for(uint64_t pid, uint64_t wall_ns)
{
    return wall_ns ^ pid << 42;
}
