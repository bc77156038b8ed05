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

/* Each is false, with errno, if the thread has been killed. */
bool registers_get(pid_t tid, struct registers *registers);
bool registers_set(pid_t tid, const struct user_regs_struct *general);

/* Room for the floating-point and vector registers of any processor. */
enum { VECTOR_REGISTERS_MAX_SIZE = 16 << 10 };

/* They come in the kernel's own layout. Returns their size, or 0. */
size_t registers_get_vectors(pid_t tid, void *bytes);
bool registers_set_vectors(pid_t tid, const void *bytes, size_t size);

/* A stop makes a few system calls fail with EINTR, such as epoll_wait. If that befell this thread,
 * makes it repeat the call as it would any other. */
void registers_repeat_broken_call(pid_t tid, struct registers *registers);
