/* The state of this process image: its ring, from the first hook to the end. */
#pragma once

#include "preload/include/libtrace/events_abi.h"
#include "ringbuf/write/writer.h"

enum process_state {
    PROCESS_NEW,
    PROCESS_STARTING,
    PROCESS_TRACED,
    PROCESS_UNTRACED,
    PROCESS_STANDING_IN, /* as new, but with a ring that nobody reads: see stand_in.h */
};

/* The kernel zeroes this in a forked child, so a hook notices any kind of fork by itself. */
struct process {
    /* Threads that hold this token may take the fast path. 0 lets none. */
    uint64_t token;
    _Atomic enum process_state state;
    int32_t pid;
    _Atomic uint32_t calls_while_starting;
    const _Atomic uint32_t
        *fast_path_mode_word; /* the header's, if threads may take the short way */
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

/* Starts tracing if this image has not tried yet. Returns whether it is traced. */
bool process_ensure_started(void);

/* Calls made now are counted as lost, once there is a ring to count them in. */
static inline bool process_is_starting(void)
{
    return process->state == PROCESS_STARTING || process->state == PROCESS_STANDING_IN;
}

/* Around any call that forks. A child starts at once, before it can drop its privileges. */
void process_before_fork(void);
void process_after_fork(bool is_child);

enum process_role {
    ROLE_NOT_TRACED,
    ROLE_OWNER,
    ROLE_VFORK_CHILD, /* shares the memory, and so the ring, of its suspended parent */
};

/* For the hooks that a vfork child may call. Starts tracing if need be. */
enum process_role process_role(void);

enum { EXIT_STATUS_MASK = 0xff };

/* The process is about to exit; `status` is -1 if it is not known. */
void process_note_exit(int status);

/* The process is about to execute a program, or has failed to. */
void process_note_exec(const char *target, bool drops_preload);
void process_cancel_end(void);
