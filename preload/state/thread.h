/* The calling thread's state. A zeroed one is that of a thread that has not recorded yet. */
#pragma once

#include <pthread.h>

#include "preload/state/lanes.h"
#include "preload/state/process.h"

/* The thread's own, and one for a signal handler that interrupts it there. */
enum { MAX_LANES_ENTERED = 2 };

struct thread_state {
    /* One more than the process's generation, so that zeroed state never matches its token. */
    uint64_t token;
    struct lane *lane;
    const void *last_recorded; /* the block of the latest allocation */
    uint8_t lanes_entered;     /* more than one only in a signal handler */
    uint8_t allocator_depth;   /* calls into the allocator that have not returned */
    bool forks_within_shim;    /* see scratch_ring.h */
    bool is_resizing;          /* see struct guide */
    bool muted;                /* its calls are the tracer's own */
};

extern __thread struct thread_state this_thread;

/* Whether the thread has a lane in this image, and the process lets it use that at once. */
static inline bool thread_is_ready(void)
{
    return __builtin_expect(this_thread.token == process->token + 1, 1);
}

/* Whether it has one at all: in a forked child, `lane` is still the parent's. */
static inline bool thread_has_lane(void)
{
    return this_thread.token == process_generation + 1;
}

/* Only for a thread that is ready, and in no lane. */
static inline struct lane *lane_enter_unused(void)
{
    INVARIANT(this_thread.lane && !this_thread.lanes_entered);
    this_thread.lanes_entered = 1;
    /* A signal handler must see that the lane is in use before it is. */
    atomic_signal_fence(memory_order_seq_cst);
    return this_thread.lane;
}

static inline void lane_leave_without_chores(void)
{
    INVARIANT(this_thread.lanes_entered <= MAX_LANES_ENTERED);
    /* A signal handler must not find the lane free before the last store to it. */
    atomic_signal_fence(memory_order_seq_cst);
    /* From 2 to 1 and from 1 to 0; and it stays 0 if a signal handler has abandoned this call. */
    this_thread.lanes_entered >>= 1;
}

/* The lane that the thread entered last. */
static inline struct lane *lane_in_use(void)
{
    return this_thread.lanes_entered > 1 ? this_thread.lane->for_signals : this_thread.lane;
}

/* Where a thread-local variable is, for a reader that knows a thread's registers. */
static inline int64_t from_thread_pointer(const void *variable)
{
    return (const char *)variable - (const char *)__builtin_thread_pointer();
}

/* 0 for a thread that has ended. */
int32_t tid_of(pthread_t thread);
int32_t own_tid(void);
