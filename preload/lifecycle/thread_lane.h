/* Gives a thread its lane, and takes it back when the thread ends. Nothing here starts the process,
 * so all of it needs one that is traced; hooks use thread.h. */
#pragma once

#include "preload/state/thread.h"

void threads_start_process(void);

/* Threads are numbered from 1, in the order of their creation. */
uint32_t next_thread_number(void);

/* As lane_enter(). */
struct lane *lane_enter_in_traced_process(void);

/* Leaves a thread that is in no lane inside its own, which becomes `prepared` or else one from the
 * pool; or returns NULL. The main thread has none prepared, nor have those that no hook created. */
struct lane *lane_enter_as_new_thread(struct lane *prepared);

/* For a thread that will never leave the lane it is in. Signals must be held. */
void thread_move_to_other_lane(void);

/* Frees the key by which threads' ends are noticed. False if there is none. */
bool threads_give_up_key(void);

/* The work that is too slow for each call. It is due whenever the lane has begun a ring block. */
void lane_do_chores(struct lane *lane);

static inline void lane_leave(struct lane *lane)
{
    if (__builtin_expect(lane->writer.anchored, 0))
        lane_do_chores(lane);
    lane_leave_without_chores();
}

/* Takes that key, if the process has a thread library by now. */
void threads_take_key(void);
