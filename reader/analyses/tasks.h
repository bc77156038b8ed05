/* The fibers, promises and other tasks that a program reports. Its memory grows with their number.
 */
#pragma once

#include "reader/stream/stream.h"

enum task_state { TASK_PENDING, TASK_RESOLVED, TASK_FAILED };

struct task {
    uint64_t process, id; /* its key; the id is the program's */
    struct task *parent;  /* or NULL; the links never form a circle */
    uint32_t kind;        /* a name, or NO_ID if its creation was not seen */
    char *label;          /* or NULL */
    char *last_label;     /* the latest EVENT_LABEL while it ran, or NULL */
    bool shown;           /* one of its events passes the filters */

    enum task_state state;
    char *failure; /* or NULL */
    bool should_resolve;
    struct task *waits_on; /* until it runs again; or NULL */

    uint64_t created_ns; /* or when it was first heard of */
    uint64_t ended_ns;   /* when it was resolved or its process ended; 0 until then */
    uint64_t busy_ns;    /* running on a thread whose scheduler was not asleep */
    uint64_t runs;       /* switches to it */
    uint64_t reads, signals;
    uint64_t allocations, bytes_allocated; /* that pass the filters, while it ran */
    bool counts_every_call;                /* set by tasks_finish() */

    /* Events of its process went missing while it was pending, so it may have done more. */
    bool partial;

    uint32_t thread; /* where it is running, or NO_ID */
    uint32_t gaps_before;
    bool has_children;
};

/* A scheduler's sleeps for one reason. */
struct sleep_total {
    uint32_t process;
    char *reason;
    uint64_t count, total_ns;
};

struct tasks;

/* Becomes a consumer of the stream, which owns it. It can be read between any two batches. */
struct tasks *tasks_new(struct stream *stream);

/* Brings the times and `partial` of pending tasks up to the stream's present. Call it after
 * stream_finish(), and before each earlier look. */
void tasks_finish(struct tasks *tasks);

/* Both in the order in which they were first heard of. */
const GPtrArray *tasks_all(const struct tasks *tasks);    /* struct task */
const GPtrArray *tasks_sleeps(const struct tasks *tasks); /* struct sleep_total */

/* NULL if it has not been heard of. */
const struct task *tasks_find(const struct tasks *tasks, uint32_t process, uint64_t id);

/* The part of an ended task's life in which it was not busy. */
static inline uint64_t task_waiting_ns(const struct task *task)
{
    uint64_t life_ns = task->ended_ns - MIN(task->created_ns, task->ended_ns);
    return life_ns - MIN(task->busy_ns, life_ns);
}

/* It should have resolved, and is known not to have. */
static inline bool task_is_overdue(const struct task *task)
{
    return task->should_resolve && task->state == TASK_PENDING && !task->partial;
}

const char *task_state_name(enum task_state state);
