/* The general ways into the kernel, by which a program names its threads, locks its memory and
 * restricts itself. */
#include <stdarg.h>

#include "preload/calls/address_limit.h"
#include "preload/calls/memory_lock.h"
#include "preload/hooks/clone.h"
#include "preload/hooks/exec.h"
#include "preload/lifecycle/death_mark.h"
#include "preload/lifecycle/end.h"
#include "preload/lifecycle/sandbox.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "ringbuf/system/syscall.h"

/* Libraries ask what the kernel supports by passing NULL. */
static struct filter_copy expect_filter(long address)
{
    const struct sock_fprog *program = (const struct sock_fprog *)address;
    if (!program || !program->filter || !program->len || program->len > BPF_MAXINSNS)
        return (struct filter_copy){0};
    return sandbox_expect_filter(program);
}

static struct filter_copy before_prctl(const long *words)
{
    int option = (int)words[0];
    if (option == PR_SET_TSC && (int)words[1] == PR_TSC_SIGSEGV)
        sandbox_expect_no_tsc();
    if (option == PR_SET_SECCOMP && (int)words[1] == SECCOMP_MODE_STRICT)
        return sandbox_expect_strict_mode();
    if (option == PR_SET_SECCOMP && (int)words[1] == SECCOMP_MODE_FILTER)
        return expect_filter(words[2]);
    return (struct filter_copy){0};
}

static struct filter_copy before_seccomp(const long *words)
{
    if ((int)words[0] == SECCOMP_SET_MODE_STRICT && !(int)words[1] && !words[2])
        return sandbox_expect_strict_mode();
    if ((int)words[0] == SECCOMP_SET_MODE_FILTER)
        return expect_filter(words[2]);
    return (struct filter_copy){0};
}

static void note_success_of_prctl(const long *words)
{
    if ((int)words[0] == PR_SET_NAME && process_role() == ROLE_OWNER)
        thread_note_name(own_tid(), (const char *)words[1]);
}

HOOK int prctl(int option, ...)
{
    long words[5] = {option};
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 1; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    next_ensure_resolved();
    struct filter_copy filter = before_prctl(words);
    int result = next.prctl(option, words[1], words[2], words[3], words[4]);
    if (result < 0)
        filters_withdraw(&filter);
    else
        note_success_of_prctl(words);
    return result;
}

HOOK int mlockall(int flags)
{
    return lock_programs_memory(flags);
}

#define LIMIT_HOOKS(suffix)                                                                      \
    HOOK int setrlimit##suffix(__rlimit_resource_t resource, const struct rlimit##suffix *limit) \
    {                                                                                            \
        bool is_watched = address_limit_expect(0, resource, limit);                              \
        return (int)after_limit(is_watched, next.setrlimit##suffix(resource, limit));            \
    }                                                                                            \
    HOOK int prlimit##suffix(pid_t pid, __rlimit_resource_t resource,                            \
                             const struct rlimit##suffix *limit, struct rlimit##suffix *old)     \
    {                                                                                            \
        bool is_watched = address_limit_expect(pid, resource, limit);                            \
        return (int)after_limit(is_watched, next.prlimit##suffix(pid, resource, limit, old));    \
    }

static long after_limit(bool is_watched, long result)
{
    if (is_watched && result == 0)
        address_limit_obey();
    return result;
}

LIMIT_HOOKS()
LIMIT_HOOKS(64)

__attribute__((noinline)) static long limit_by_syscall(long number, long a, long b, long c, long d)
{
    bool is_watched = number == SYS_setrlimit
                          ? address_limit_expect(0, (unsigned)a, (const void *)b)
                          : address_limit_expect((pid_t)a, (unsigned)b, (const void *)c);
    return after_limit(is_watched, next.syscall(number, a, b, c, d));
}

__attribute__((noinline)) static long watched_syscall(long number, long a, long b, long c, long d,
                                                      long e)
{
    const long words[] = {a, b, c, d, e};
    struct filter_copy filter = number == SYS_prctl ? before_prctl(words) : before_seccomp(words);
    long result = next.syscall(number, a, b, c, d, e);
    if (result < 0)
        filters_withdraw(&filter);
    else if (number == SYS_prctl)
        note_success_of_prctl(words);
    return result;
}

/* Not variadic, so that it can end in a jump: some calls return on another stack. */
HOOK long hook_syscall(long number, long a, long b, long c, long d, long e,
                       long f) __asm__("syscall");

long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    next_ensure_resolved();
    if (number == SYS_prctl || number == SYS_seccomp)
        return watched_syscall(number, a, b, c, d, e);
    if (syscall_is_plain_fork(number, a, b))
        return fork_by_syscall(number, a, b, c, d, e);
    if (number == SYS_execve || number == SYS_execveat)
        return exec_by_syscall(number, a, b, c, d, e);
    if (number == SYS_mlockall)
        return lock_programs_memory((int)a);
    if (number == SYS_setrlimit || number == SYS_prlimit64)
        return limit_by_syscall(number, a, b, c, d);
    if (number == SYS_exit)
        death_mark_note_thread_end();
    if (number == SYS_exit_group) {
        process_note_exit((int)(a & EXIT_STATUS_MASK));
        process_await_inspection();
    }
    return next.syscall(number, a, b, c, d, e, f);
}
