/* The code that a borrowed thread runs, and its data. Also for the assembler.
 *
 * The thread's registers are put in a frame on its stack, and every way through the code ends by
 * loading them from there. So the thread needs no tracer to get back to its work. */
#pragma once

/* Offsets in struct runner_frame. */
#define FRAME_WORK_AREA 0
#define FRAME_WAKES 8
#define FRAME_HAS_MASK 16
#define FRAME_SIGNAL_MASK 24
#define FRAME_NO_TIME 32
#define FRAME_RAX 48
#define FRAME_RIP 176
#define RED_ZONE 128

/* Offsets in a work area. Its stack is the rest. */
#define WORK_IS_DONE 0
#define WORK_HAS_XSAVE 8
#define WORK_ERRNO_LOCATION 16
#define WORK_TO_DLERROR 24
#define WORK_SIGNALS 32
#define WORK_CALLS 64
#define WORK_VECTORS 1024
#define WORK_DATA 8192
#define WORK_STACK 32768
#define WORK_SIZE 262144

#define CALL_RESULT 56
#define CALL_SIZE 64

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

/* A thread that changes the process's user holds a lock until all have handled signal 33. */
#define BLOCKED_SIGNALS (~(UINT64_C(1) << (33 - 1)))

struct runner_frame {
    uint64_t work_area;
    uint64_t wakes; /* `rip` is that of a system call which any signal's handler would have ended */
    uint64_t has_mask, signal_mask; /* the thread's own, to go back to */
    uint64_t no_time[2];
    uint64_t rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, flags, rip;
};

struct runner_call {
    uint64_t function;     /* 0 ends the list */
    uint64_t arguments[6]; /* where each is */
    uint64_t result;
};

struct work_area {
    uint64_t is_done, has_xsave;
    uint64_t errno_location; /* the function */
    int64_t to_dlerror;      /* from errno to the thread's pending error of the loader, or 0 */
    uint64_t blocked_signals, unused[3];
    struct runner_call calls[(WORK_VECTORS - WORK_CALLS) / CALL_SIZE];
    uint8_t vectors[WORK_DATA - WORK_VECTORS];
    uint8_t data[WORK_STACK - WORK_DATA];
};

_Static_assert(offsetof(struct runner_frame, rax) == FRAME_RAX &&
                   offsetof(struct runner_frame, rip) == FRAME_RIP &&
                   offsetof(struct work_area, blocked_signals) == WORK_SIGNALS &&
                   offsetof(struct work_area, data) == WORK_DATA &&
                   sizeof(struct runner_call) == CALL_SIZE,
               "the assembler has other offsets");

/* In this order. From `runner_code` a thread makes one system call and goes back, for which the
 * code up to `runner_start` is enough. From there it makes the work area's calls. */
extern const uint8_t runner_code[], runner_start[], runner_has_left_work_area[], runner_end[];
#endif
