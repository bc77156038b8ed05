/* The slow way from a frame to its caller: straight from the unwind data, with every register. */
#pragma once

#include "preload/walker/rule.h"

enum step_result { STEP_DONE, STEP_OUTERMOST, STEP_FAILED };

/* A frame of the calling thread, and the room to work on it. */
struct unwinder {
    struct stack_memory *memory;
    uintptr_t pc;
    bool interrupted; /* `pc` is the next instruction to run, not a return address */
    struct registers registers;

    struct registers caller;
    struct evaluator evaluator;
    struct cfi cfi;
};

/* The rule for a return address. `is_entry` is set if no call returns there: it is the start of a
 * trampoline, which somebody has put on the stack. */
struct rule unwinder_learn(struct unwinder *unwinder, uintptr_t pc, bool *is_entry);

bool unwinder_is_in_module(uintptr_t pc);

static inline void unwinder_start(struct unwinder *unwinder, uintptr_t pc, uintptr_t sp,
                                  uintptr_t fp)
{
    unwinder->pc = pc;
    unwinder->interrupted = false;
    unwinder->registers.known = 0;
    registers_set(&unwinder->registers, PORT_SP, sp);
    registers_set(&unwinder->registers, PORT_FP, fp);
}

/* Moves to the caller's frame. If that takes a register that is not known, it is recovered by
 * unwinding from this very call. After STEP_DONE, SP and FP have values. */
enum step_result unwinder_step(struct unwinder *unwinder);
