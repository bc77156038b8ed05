/* The pool of lanes: everything that a thread needs in order to record. Lock-free. */
#pragma once

#include "preload/state/account.h"
#include "preload/walker/walker.h"
#include "ringbuf/write/lane.h"

/* What a new thread learns from the one that creates it. */
struct thread_origin {
    uint32_t number, creator; /* threads are numbered from 1; 0 is no creator */
    void *routine, *argument;
    size_t stack_size;
    ring_ref creation_stack;
    bool is_joinable, has_programs_stack;
};

/* What a lane remembers of its last walk, so that it hashes only the frames that differ. */
struct stack_hashes {
    uint64_t *of_outermost; /* by their number */
    ring_ref last;
};

struct lane {
    struct ring_lane writer;
    struct walker *walker;
    struct account account;
    struct stack_hashes hashes;
    struct mixer *mixer;      /* see mixed_stacks.h; NULL until it is needed */
    struct lane *for_signals; /* used by a handler that interrupts this lane's owner within it */
    struct thread_origin origin;
    uint64_t random_state; /* for the gaps between samples */

    _Atomic int32_t tid; /* of the owner; 0 while a creator holds it or it is in the pool */
    int32_t last_tid;    /* in the pool: the thread that may still be using it, or 0 */
    _Atomic(struct lane *) next_in_pool;
    struct lane *next;
};

void lanes_start_process(void);

/* A new lane, or NULL if there is no room for one. */
struct lane *lane_create(void);

/* A lane that no thread can still be using, or NULL. */
struct lane *lane_take(void);

/* Lets the lane be taken again once thread `tid` is gone, or at once for 0. A thread still
 * allocates after its last destructor, so it cannot say when it is done. */
void lane_give_back(struct lane *lane, int32_t tid);

/* The address of the pointer to the newest lane, for the guide. */
uintptr_t lanes_list(void);

/* The lane of a running thread, or NULL. */
struct lane *lane_of_thread(int32_t tid);
