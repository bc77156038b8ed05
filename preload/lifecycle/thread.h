/* The calling thread's state, and its way in and out of a lane. */
#pragma once

#include <pthread.h>

#include "preload/lifecycle/process.h"
#include "preload/state/lanes.h"

struct thread_state {
    /* One more than the process's generation, so that zeroed state never matches its token. */
    uint64_t token;
    struct lane *lane;
    const void *last_recorded; /* the block of the latest allocation */
    uint8_t lanes_entered;     /* more than one only in a signal handler */
    uint8_t allocator_depth;   /* calls into the allocator that have not returned */
    bool forks_within_shim;    /* see stand_in.h */
    bool muted;                /* its calls are the tracer's own */
};

extern __thread struct thread_state this_thread;

struct lane *lane_enter_slowly(void);
void lane_do_chores(struct lane *lane);

static inline bool thread_is_ready(void)
{
    return __builtin_expect(this_thread.token == process->token + 1, 1);
}

/* Only for a thread that is ready, and in no lane. */
static inline struct lane *lane_enter_unused(void)
{
    this_thread.lanes_entered = 1;
    /* A signal handler must see that the lane is in use before it is. */
    atomic_signal_fence(memory_order_seq_cst);
    return this_thread.lane;
}

/* The thread's lane, for its use alone until lane_leave(). NULL if it cannot record. Starts the
 * process and the thread if need be. */
static inline struct lane *lane_enter(void)
{
    if (__builtin_expect(!thread_is_ready() || this_thread.lanes_entered, 0))
        return lane_enter_slowly();
    return lane_enter_unused();
}

static inline void lane_leave_without_chores(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    /* From 2 to 1 and from 1 to 0; and it stays 0 if a signal handler has abandoned this call. */
    this_thread.lanes_entered >>= 1;
}

static inline void lane_leave(struct lane *lane)
{
    if (__builtin_expect(lane->writer.anchored, 0))
        lane_do_chores(lane);
    lane_leave_without_chores();
}

/* The lane that the thread entered last. */
struct lane *lane_in_use(void);

/* Enters a lane for one record, with the stack from `origin` unless that is NULL. */
void thread_record(struct ring_general_record *record, const struct walk_origin *origin);

/* The calls that a signal handler has interrupted, if any, may never go on. */
void thread_abandon_calls(void);

void threads_start_process(void);

/* Frees the key by which threads' ends are noticed. False if there is none. */
bool threads_give_up_key(void);

/* Takes a lane for a thread that is about to be created from `origin`; NULL if there is none. */
struct lane *thread_prepare(const struct walk_origin *origin, void *routine, void *argument,
                            size_t stack_size);

/* The new thread's first act. */
void thread_begin(struct lane *lane);

void thread_note_name(int32_t tid, const char *name);

/* 0 for a thread that has ended. */
int32_t tid_of(pthread_t thread);
int32_t own_tid(void);
