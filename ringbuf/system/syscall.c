#include "ringbuf/system/syscall.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

atomic_bool syscalls_forbidden;
bool (*_Atomic syscall_guard)(long number, const long *arguments);

static long enter_kernel(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#else
    int program_errno = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1)
        result = -errno;
    errno = program_errno;
    return result;
#endif
}

bool syscall_is_allowed(long number, const long *arguments)
{
    return !syscalls_forbidden && (!syscall_guard || syscall_guard(number, arguments));
}

long raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!syscall_is_allowed(number, (const long[SYSCALL_ARGUMENTS]){a, b, c, d, e, f}))
        return -EPERM;
    /* No descriptor may be left in the program. */
    if (number == SYS_openat &&
        !syscall_is_allowed(SYS_close, (const long[SYSCALL_ARGUMENTS]){STDERR_FILENO + 1}))
        return -EPERM;
    return enter_kernel(number, a, b, c, d, e, f);
}

uint64_t resource_limit(int resource)
{
    struct rlimit64 limit = {.rlim_cur = RLIM64_INFINITY};
    SYSCALL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}
