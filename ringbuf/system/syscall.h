/* System calls that leave errno alone, are no cancellation points and cannot be interposed. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Returns the kernel's result: a negative errno on failure. */
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);

/* SYSCALL(close, fd): pads and casts the arguments. */
#define SYSCALL(name, ...) SYSCALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline bool syscall_failed(long result)
{
    return result < 0 && result > -4096;
}

enum { SYSCALL_ARGUMENTS = 6 };

/* While set, every call fails with -EPERM without reaching the kernel, which might answer it by
 * killing a program that has installed a seccomp filter. */
extern atomic_bool syscalls_forbidden;

/* If set, the same goes for each call that this refuses. */
extern bool (*_Atomic syscall_guard)(long number, const long *arguments);

/* For a call that must not be made unless the one that undoes it can be. */
bool syscall_is_allowed(long number, const long *arguments);

/* The soft limit; the largest number if there is none, or it cannot be read. */
uint64_t resource_limit(int resource);
