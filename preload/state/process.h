/* The state of this process image: its ring, from the first hook to the end. lifecycle/start.h
 * fills it. */
#pragma once

#include "preload/include/libtrace/events_abi.h"
#include "ringbuf/write/writer.h"

enum process_state {
    PROCESS_NEW,
    PROCESS_STARTING,
    PROCESS_TRACED,
    PROCESS_UNTRACED,
    PROCESS_ON_SCRATCH_RING, /* as new, but with a ring that nobody reads: see scratch_ring.h */
};

/* The kernel zeroes this in a forked child, so a hook notices any kind of fork by itself. */
struct process {
    /* Threads that hold this token may take the fast path. 0 lets none. */
    uint64_t token;
    _Atomic enum process_state state;
    int32_t pid;
    _Atomic uint32_t calls_while_starting, forks;
    _Atomic uint32_t threads_prepared; /* which have been given a lane, and have yet to enter it */
    atomic_bool is_preparing_shell;    /* a turn, for the next two */
    int32_t environment_borrowers, shell_commands;
    atomic_bool is_opening_view; /* a turn: see file_view.h */
    const _Atomic uint32_t
        *fast_path_mode_word; /* the header's, if threads may take the fast path */
    struct libtrace_gate_ gate;
    struct ring_writer ring;
    _Atomic uint16_t watch_counts[1 << 16]; /* live samples, by some bits of their addresses */
};

#if defined(__x86_64__)
enum { LARGEST_PAGE_SIZE = 4 << 10 };
#else
enum { LARGEST_PAGE_SIZE = 64 << 10 };
#endif

/* Padded, because the kernel wipes whole pages. */
union process_pages {
    _Alignas(LARGEST_PAGE_SIZE) struct process process;
};

extern __attribute__((visibility("hidden"))) union process_pages process_pages;
static struct process *const process = &process_pages.process;

/* Counts the images in this line of forks; never 0 once one has started. */
extern uint64_t process_generation;

/* Whether the kernel has agreed to zero `process` in a forked child. A child keeps this. */
extern bool process_is_wiped_by_fork;

/* Calls made now are counted as lost, once there is a ring to count them in. */
static inline bool process_is_starting(void)
{
    return process->state == PROCESS_STARTING || process->state == PROCESS_ON_SCRATCH_RING;
}

/* Where the kernel cannot wipe the state, a changed pid is the only sign of a fork. */
bool process_state_is_parents(void);

static inline bool process_has_threads(void)
{
    return atomic_load_explicit(&process->ring.concurrent, memory_order_relaxed);
}
