/* A process that a signal kills cannot say so; its parent can. */
#include "preload/calls/children.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"

static pid_t note_status(pid_t pid, const int *status)
{
    if (pid > 0 && WIFSIGNALED(*status))
        children_note_killed(pid, WTERMSIG(*status));
    return pid;
}

/* The caller's own place for the status, or else one of the hook's. */
#define STATUS_PLACE(status) ((status) ? (status) : &(int){0})

HOOK pid_t wait(int *status)
{
    int *place = STATUS_PLACE(status);
    next_ensure_resolved();
    return note_status(next.wait(place), place);
}

HOOK pid_t waitpid(pid_t pid, int *status, int options)
{
    int *place = STATUS_PLACE(status);
    next_ensure_resolved();
    return note_status(next.waitpid(pid, place, options), place);
}

HOOK pid_t wait3(int *status, int options, struct rusage *usage)
{
    int *place = STATUS_PLACE(status);
    next_ensure_resolved();
    return note_status(next.wait3(place, options, usage), place);
}

HOOK pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    int *place = STATUS_PLACE(status);
    next_ensure_resolved();
    return note_status(next.wait4(pid, place, options, usage), place);
}

HOOK int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    next_ensure_resolved();
    int result = next.waitid(type, id, info, options);
    if (result == 0 && info && info->si_pid > 0 &&
        (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        children_note_killed(info->si_pid, info->si_status);
    return result;
}
