/* The registers of a stopped thread. Only the thread that stopped it can get or set them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct registers {
    struct user_regs_struct general;
    uint64_t instruction_pointer, stack_pointer, thread_pointer; /* copies, for any processor */
};

enum { DWARF_REGISTER_COUNT = 32 };

/* Of the processor's calling convention, in DWARF's numbers. */
#if defined(__x86_64__)
enum { DWARF_GENERAL_REGISTERS = 16, DWARF_STACK_POINTER = 7 };
enum { RED_ZONE_SIZE = 128, TLS_ENDS_AT_THREAD_POINTER = true };
#define REGISTERS_KEPT_BY_CALLS UINT32_C(0xf048) /* rbx, rbp, r12 to r15 */
#else
enum { DWARF_GENERAL_REGISTERS = 32, DWARF_STACK_POINTER = 31 };
enum { RED_ZONE_SIZE = 0, TLS_ENDS_AT_THREAD_POINTER = false };
#define REGISTERS_KEPT_BY_CALLS UINT32_C(0x3ff80000) /* x19 to x29 */
#endif

/* Fills DWARF_GENERAL_REGISTERS values, and returns a bit for each. */
uint32_t registers_by_dwarf_number(const struct registers *registers, uint64_t *values);

/* Whether the stop has interrupted a wait in a system call. False where that cannot be told. */
bool registers_show_a_wait(const struct registers *registers);

/* Each is false, with errno, if the thread has been killed. */
bool registers_get(pid_t tid, struct registers *registers);
bool registers_set(pid_t tid, const struct user_regs_struct *general);

/* Room for the floating-point and vector registers of any processor. */
enum { VECTOR_REGISTERS_MAX_SIZE = 16 << 10 };

/* They come in the kernel's own layout. Returns their size, or 0. */
size_t registers_get_vectors(pid_t tid, void *bytes);

/* A stop makes a few system calls fail with EINTR, such as epoll_wait. If that befell this thread,
 * makes it repeat the call as it would any other. A wait with a timeout goes on through
 * restart_syscall; if its seccomp filter may forbid that, it starts anew instead. */
void registers_repeat_broken_call(pid_t tid, pid_t id_in_proc, struct registers *registers);

/* The kernel's own errors, by which it decides on the way out of the stop what becomes of a call.
 */
enum waiting_call {
    REPEAT_IF_HANDLER_SAYS = 512, /* ERESTARTSYS */
    REPEAT_ALWAYS = 513,          /* ERESTARTNOINTR */
    REPEAT_UNLESS_HANDLED = 514,  /* ERESTARTNOHAND */
    CONTINUE_UNLESS_HANDLED = 516 /* ERESTART_RESTARTBLOCK, which takes restart_syscall */
};
