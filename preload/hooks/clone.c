/* Forks that go past the C library's own, as those of sandboxes and container runtimes do. */
#include "preload/hooks/clone.h"

#include <sched.h>
#include <stdarg.h>

#include "preload/calls/children.h"
#include "preload/lifecycle/end.h"
#include "preload/lifecycle/fork.h"
#include "preload/lifecycle/start.h"
#include "preload/loader/next.h"
#include "preload/stacks/readable.h"
#include "preload/system/hook.h"
#include "ringbuf/system/syscall.h"

#ifndef SYS_clone3
#define SYS_clone3 435
#endif

/* How the argument of clone3 begins. */
struct clone_request {
    uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack;
};

pid_t note_fork(pid_t pid, const struct walk_origin *origin)
{
    process_after_fork(pid == 0);
    if (pid > 0)
        children_note_start(&(struct child){.call = CALL_FORK, .pid = pid}, origin);
    return pid;
}

/* Only such a child can make its ring at once, unnoticed by its parent. */
static bool makes_separate_copy(uint64_t flags)
{
    return !(flags & (CLONE_VM | CLONE_SETTLS | CLONE_FILES));
}

bool syscall_is_plain_fork(long number, long a, long b)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    if (number == SYS_clone)
        return !b && makes_separate_copy((uint64_t)a);
    const struct clone_request *request = (const struct clone_request *)a;
    return number == SYS_clone3 && (size_t)b >= sizeof *request &&
           is_readable((uintptr_t)request, sizeof *request) && !request->stack &&
           makes_separate_copy(request->flags);
}

long fork_by_syscall(long number, long a, long b, long c, long d, long e)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_before_fork();
    return note_fork((pid_t)next.syscall(number, a, b, c, d, e), &origin);
}

struct routine {
    int (*function)(void *);
    void *argument;
};

static int start_clone(void *data)
{
    struct routine routine = *(struct routine *)data;
    process_after_fork(true);
    int status = routine.function(routine.argument);
    /* The C library now ends this thread, by a way that no hook sees. A scan would miss leaks: this
     * stack is the program's own memory, with stale pointers to all that it has allocated. */
    if (!process_has_threads())
        process_note_exit(status & EXIT_STATUS_MASK);
    return status;
}

HOOK int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    struct walk_origin origin = WALK_ORIGIN();
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *thread_locals = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);

    next_ensure_resolved();
    if (!function || !makes_separate_copy((unsigned)flags) || !process_ensure_started())
        return next.clone(function, stack, flags, argument, parent_tid, thread_locals, child_tid);
    process_before_fork();
    struct routine routine = {function, argument};
    return note_fork(
        next.clone(start_clone, stack, flags, &routine, parent_tid, thread_locals, child_tid),
        &origin);
}
