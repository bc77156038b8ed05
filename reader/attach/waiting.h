/* A thread that was stopped while it waited in a system call. */
#pragma once

#include "reader/inspect/registers.h"

/* The kernel's own errors, by which it decides on the way out of the stop what becomes of the call.
 */
enum waiting_call {
    REPEAT_IF_HANDLER_SAYS = 512, /* ERESTARTSYS */
    REPEAT_ALWAYS = 513,          /* ERESTARTNOINTR */
    REPEAT_UNLESS_HANDLED = 514,  /* ERESTARTNOHAND */
    CONTINUE_UNLESS_HANDLED = 516 /* ERESTART_RESTARTBLOCK, which takes restart_syscall */
};

static inline bool registers_show_waiting_call(const struct registers *registers)
{
    uint64_t error = -registers->general.rax;
    return (int64_t)registers->general.orig_rax >= 0 &&
           ((error >= REPEAT_IF_HANDLER_SAYS && error <= REPEAT_UNLESS_HANDLED) ||
            error == CONTINUE_UNLESS_HANDLED);
}

/* Spares it restart_syscall, at the price of a timeout that starts anew. */
static inline void registers_repeat_call_whole(pid_t tid, const struct registers *registers)
{
    struct user_regs_struct general = registers->general;
    if (!registers_show_waiting_call(registers) || -general.rax != CONTINUE_UNLESS_HANDLED)
        return;
    general.rax = -(uint64_t)REPEAT_UNLESS_HANDLED;
    registers_set(tid, &general);
}
