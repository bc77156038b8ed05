/* A hook's way into the calling thread's lane, and what happens to a thread in between. */
#pragma once

#include "preload/lifecycle/record.h"
#include "preload/lifecycle/start.h"
#include "preload/lifecycle/thread_lane.h"
#include "preload/system/hook.h"

struct lane *lane_enter_slowly(void);

/* The thread's lane, for its use alone until lane_leave(). NULL if it cannot record. Starts the
 * process and the thread if need be. */
static inline struct lane *lane_enter(void)
{
    if (__builtin_expect(!thread_is_ready() || this_thread.lanes_entered, 0))
        return lane_enter_slowly();
    return lane_enter_unused();
}

/* Enters a lane for one record, with the stack from `origin` unless that is NULL. */
void thread_record(struct ring_general_record *record, const struct walk_origin *origin);

/* The calls that a signal handler has interrupted, if any, may never go on. */
void thread_abandon_calls(void);

/* False only before glibc 2.34, for a caller that found a hook by probing. */
bool has_thread_library(void);

/* Takes a lane for a thread that is about to be created from `origin`; NULL if there is none. */
struct lane *thread_prepare(const struct walk_origin *origin, void *routine, void *argument,
                            size_t stack_size);

/* The new thread's first act; or its creator's, if there is to be none. */
void thread_begin(struct lane *lane);
void thread_cancel(struct lane *lane);

void thread_note_name(int32_t tid, const char *name);
