/* What a reader must know of the shim in order to judge a process's memory from outside. It is in
 * that process's private memory, and the ring's header has its address. Every address here is one
 * of that process. docs/reachability.md says how it is used. */
#pragma once

#include "ringbuf/format/layout.h"

/* A FIFO in the trace folder. A recorder that inspects processes at their exit keeps it open, and a
 * process that waits for that writes a byte to it. */
#define RING_DOORBELL_NAME "doorbell"

/* The header's `exit_wait`, which is a futex. */
enum ring_exit_wait {
    RING_EXIT_UNWATCHED,
    RING_EXIT_WATCHED, /* the recorder wants it to wait, even if it cannot reach the doorbell */
    RING_EXIT_WAITING,
    RING_EXIT_RELEASED,
};

enum {
    GUIDE_FOREIGN_MODULES = 8,
    GUIDE_THREAD_LISTS = 256,
    GUIDE_REGISTERS = 32,
    GUIDE_ALLOCATOR_RANGES = 4096,
};

/* Unused if `end` is not above `start`. */
struct guide_range {
    _Atomic uint64_t start, end;
};

/* Heads each mapping of the shim's own. */
struct guide_chunk {
    _Atomic size_t used, size;
    struct guide_chunk *older;
};

/* The threads that have had one pthread_t, which is an address near the top of their stack. */
struct guide_thread {
    struct guide_thread *next;
    uint64_t handle;
    /* Joinable threads started, less those joined or detached. A detach may come first. */
    _Atomic int32_t unjoined;
    /* Of the latest. */
    ring_ref creation_stack;
    uint64_t stack_size; /* 0 if the program provided the stack */
    _Atomic bool has_ended;
};

/* The thread that waits at the exit, as it was when it called exit() or returned from main(). The
 * frames below lie over dead ones, and their gaps hold stale pointers. */
struct guide_exit {
    uint64_t thread_pointer;
    uint64_t stack_pointer; /* 0 if that could not be found */
    uint64_t return_address;
    uint64_t known_registers;            /* a bit for each */
    uint64_t registers[GUIDE_REGISTERS]; /* by DWARF's numbers */
    /* The C library's frames, if it is the main thread. They hold nothing of the program's, but
     * have words that were never written, or only by half. */
    struct guide_range callers_of_main;
};

struct guide {
    uint64_t ring_id; /* as in struct ring_identity */

    uint64_t newest_chunk; /* the address of the pointer to it */
    /* An address within each: the shim and its helpers, and the allocators that are not libc's. 0
     * is none. */
    uint64_t tracer_modules[GUIDE_FOREIGN_MODULES], allocator_modules[GUIDE_FOREIGN_MODULES];
    uint64_t c_library;

    /* From the thread pointer: the shim's state, and in that a bool which says that the thread is
     * within realloc, and so has a block that the shadow lacks. */
    int64_t thread_state, thread_state_size, is_resizing;

    /* A thread's argument is kept in its lane, where glibc would keep it in its own descriptor. */
    uint64_t newest_lane;              /* the address of the pointer to it */
    uint64_t lane_next, lane_argument; /* offsets */

    _Atomic(_Atomic(struct guide_thread *) *) thread_lists; /* GUIDE_THREAD_LISTS, or NULL */
    _Atomic uint64_t program_moves_break; /* so the break's memory is not all the allocator's */
    struct guide_exit exit;

    /* What such an allocator has mapped. */
    _Atomic uint64_t allocator_range_count;
    uint64_t allocator_ranges; /* the address of GUIDE_ALLOCATOR_RANGES struct guide_range */

    /* From the thread pointer: jemalloc's variables, or 0. Its cache has keys that are addresses.
     */
    int64_t allocators_thread_locals;
};
