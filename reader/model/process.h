/* The processes and threads of a trace. Their strings are the traced program's raw bytes. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "ringbuf/format/vocabulary.h"

#define NO_ID UINT32_MAX

/* How far back a process's run is traced. A daemon may fork and end for ever. */
enum { MOST_FOREBEARS = 32 };

/* A .trace stores the numbers of these enums: only ever append. */
enum process_end {
    END_RUNNING,
    END_EXIT,
    END_EXEC,
    END_SIGNAL,
    END_UNKNOWN,
    END_DETACHED,
    END_COUNT
};

enum process_origin {
    ORIGIN_START, /* a program started afresh, perhaps spawned by `parent` */
    ORIGIN_FORK,  /* a copy of `parent`, holding blocks that it did not allocate */
    ORIGIN_EXEC,  /* replaced `parent` under the same pid */
    ORIGIN_COUNT
};

/* What the process counted outside its ring, so these are exact whatever was lost. Calls made while
 * paused are not among them. */
struct process_totals {
    uint64_t allocations, frees, bytes_allocated;
    uint64_t size_classes[SIZE_CLASS_COUNT]; /* allocations, by size_class_of() */
    uint64_t threads;
    uint64_t peak_rss_bytes; /* 0 if never measured */
    uint64_t recorder_waits, recorder_wait_ns;
    uint64_t missed_samples; /* for which its table had no room */
};

/* One process image: an exec ends one and starts another. */
struct process {
    uint32_t id;
    uint32_t parent; /* an earlier one, or NO_ID */
    enum process_origin origin;
    int32_t pid, ppid;
    const char *command; /* the last component of argv[0] */
    const char *executable;
    char **argv; /* ends with NULL; from g_strdupv() or the like, and freed with the trace */
    uint64_t start_ns;
    enum trace_mode start_mode;
    enum trace_clock clock;
    uint32_t sample_bytes;  /* the mean gap between samples of level 1 */
    bool joined;            /* it was running before `start_ns`, and holds blocks from then */
    bool timed;             /* allocator calls carry durations */
    bool no_fatal_free;     /* the source knows already that it did not die in a free */
    uint32_t clock_cost_ns; /* the duration that an empty call would read */
    const char *untraced;   /* why its allocator calls are missing, or NULL */

    /* A source keeps the rest up to date, and it is final when the stream has ended. */
    enum process_end end;
    uint64_t end_ns;
    /* One that could not say when it ended may have been gone for so long by `end_ns`. If this is
     * 0, nobody saw it gone, and `end_ns` is only its last event. */
    uint64_t end_doubt_ns;
    int32_t exit_status;     /* END_EXIT: the status, or -1 if unknown. END_SIGNAL: the signal */
    const char *exec_target; /* END_EXEC: the path */
    bool damaged;            /* events may be missing that no EVENT_LOST counts */
    bool loss_is_explained;  /* a note names a cause of loss that a larger ring would not cure */
    /* Those with an allocator linked in, whose blocks are not traced: a path a line, or NULL. */
    const char *libraries_with_heaps;
    struct process_totals totals;

    char *withheld; /* the command line that trace_forget_arguments() took, or NULL */
    bool released;  /* it is no process, and its id is free: see trace_release() */
    uint64_t summed, summed_killed; /* how many it is the sum of: see trace_add_sum() */
    uint64_t last_summed_death_ns;  /* among those; 0 if none died */
    bool sums_a_run;                /* one of them was no fork, and did not end by an exec */
};

static inline bool process_is_sum(const struct process *process)
{
    return process->summed != 0;
}

static inline uint64_t process_count(const struct process *process)
{
    return process_is_sum(process) ? process->summed : 1;
}

static inline uint64_t process_killed_count(const struct process *process)
{
    return process->summed_killed + (process->end == END_SIGNAL);
}

static inline bool process_ended_abnormally(const struct process *process)
{
    return process->end == END_SIGNAL || process->end == END_UNKNOWN ||
           (process->end == END_EXIT && process->exit_status > 0);
}

/* By a fault or by force, and not by a signal that asks a program to stop. */
static inline bool process_died(const struct process *process)
{
    int signal = process->exit_status;
    if (process->end == END_SIGNAL)
        return signal != SIGTERM && signal != SIGINT && signal != SIGHUP && signal != SIGPIPE;
    return process->end == END_UNKNOWN && !process->damaged;
}

/* A program in the tree that left no ring at all. */
struct untraced_program {
    int32_t pid;         /* 0 if unknown */
    uint32_t parent;     /* the process that started it, or NO_ID */
    const char *command; /* NULL if unknown */
    const char *reason;  /* completes "was not traced: " */
    /* Its file, if that is known and any program that it starts would be in the trace. Otherwise
     * NULL: any program may have run unseen. */
    const char *only_executable;
};

/* An OCaml domain is not a thread of the system's. Its tid is this plus its index. */
enum { FIRST_DOMAIN_TID = 1000000000 };

struct thread {
    uint32_t id;
    uint32_t process;
    int32_t tid;            /* 0 stands for ended threads whose events were all lost */
    uint32_t creator;       /* a thread, or NO_ID */
    uint32_t start_routine; /* a frame, or NO_ID */
    const char *name;       /* the latest one delivered; may be empty */
    bool is_sum;            /* it stands for ended ones, and has no events or tid of its own */
    char own_name[16];      /* what `name` points to under `forgets_thread_names` */

    /* A source that lets go of ended threads keeps these; see thread_is_over(). */
    uint32_t holds;          /* how many reasons it has to expect further events */
    uint64_t silent_from_ns; /* those that it has delivered are all earlier; or 0 */
};

/* Whether no event of the thread can follow one with this time, so that its id may be freed. */
static inline bool thread_is_over(const struct thread *thread, uint64_t time_ns)
{
    return !thread->holds && thread->silent_from_ns && thread->silent_from_ns <= time_ns;
}

static inline bool thread_is_domain(const struct thread *thread)
{
    return thread->tid >= FIRST_DOMAIN_TID;
}
