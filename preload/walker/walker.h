/* The stack walker: turns the calling thread's stack into frame ids.
 *
 * It only reads, never faults, takes no lock and leaves errno alone. A signal handler may walk
 * while the thread that it interrupted is walking, as long as each has its own `struct walker`. */
#pragma once

#include "preload/walker/host.h"

struct walked_stack {
    const uint32_t *ids; /* outermost first; valid until this walker's next walk */
    uint32_t depth;
    uint32_t kept; /* this many leading ids are those of this walker's previous walk */

    /* The host's id for the whole stack, or 0. A walk that gives one keeps no ids, and is not the
     * "previous walk" of the next. */
    uint32_t stack_id;
};

/* One thread's remembered stack. */
struct walker;

/* Call once in each process image, before any walk, and again in a forked child: every id and every
 * `struct walker` from before is then void. `depth_limit` is at most WALKER_MAX_DEPTH. */
void walker_start_process(uint32_t depth_limit);

/* Makes later walks use libunwind. */
void walker_use_libunwind(backtrace_function *unw_backtrace);

/* NULL without memory. A walker is never freed; it passes from thread to thread. */
struct walker *walker_create(void);

/* Gives `walker` to the calling thread, and forgets the stack that it remembered. `stack_size` is
 * the size that the thread was created with, or 0 where that is not known. */
void walker_adopt(struct walker *walker, size_t stack_size);

struct walked_stack walker_walk(struct walker *walker, const struct walk_origin *origin);

/* The same, for a host that must know where the frames are. It gives no `stack_id`. `*innermost`
 * is the frame of the last id, and its callers are before it, until the next walk; or NULL. */
struct frame;
struct walked_stack walker_walk_frames(struct walker *walker, const struct walk_origin *origin,
                                       const struct frame **innermost);

/* The id of the instruction at `address` itself, for which the host is asked only once. */
uint32_t walker_exact_frame_id(uintptr_t address);

/* The code in [start, end) is gone: no thread's later walk uses what was learnt about it. */
void walker_forget_code(uintptr_t start, uintptr_t end);
