/* The exec family. Its members do not call each other in a way that a hook would see. */
#include "preload/hooks/exec.h"

#include <alloca.h>
#include <stdarg.h>

#include "preload/calls/children.h"
#include "preload/hooks/versions.h"
#include "preload/lifecycle/end.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "preload/sandbox/environment_room.h"
#include "preload/sandbox/filters.h"
#include "preload/system/environment.h"
#include "ringbuf/system/syscall.h"

struct attempt {
    enum process_role role;
    char **room;
};

static struct attempt begin_exec(const char *target, char *const *environment)
{
    enum process_role role = process_role();
    char **room = environment_room_take(filters_environment_size(environment));
    if (room && SYSCALL(getpid) != process->pid)
        room = environment_room_hold_until_exec(room);
    target = target ? target : "";
    if (role == ROLE_OWNER) {
        process_note_exec(target, environment_drops_preload(environment));
    } else if (role == ROLE_VFORK_CHILD) {
        /* vfork cannot be wrapped, so the child reports itself, as its suspended parent. */
        int32_t pid = (int32_t)SYSCALL(getpid);
        if (thread_is_ready())
            children_note_start(&(struct child){CALL_VFORK, pid, target, environment}, NULL);
    }
    return (struct attempt){role, room};
}

static int exec_failed(struct attempt attempt, int result)
{
    environment_room_give_back(attempt.room);
    if (attempt.role == ROLE_OWNER)
        process_cancel_end();
    else if (attempt.role == ROLE_VFORK_CHILD && thread_is_ready())
        children_note_failed_start((int32_t)SYSCALL(getpid));
    return result;
}

static int traced_execve(const char *path, char *const *arguments, char *const *environment)
{
    struct attempt attempt = begin_exec(path, environment);
    return exec_failed(
        attempt, next.execve(path, arguments, ENVIRONMENT_WITH_FILTERS(environment, attempt.room)));
}

static int traced_execvpe(const char *file, char *const *arguments, char *const *environment)
{
    struct attempt attempt = begin_exec(file, environment);
    return exec_failed(attempt, next.execvpe(file, arguments,
                                             ENVIRONMENT_WITH_FILTERS(environment, attempt.room)));
}

static int traced_execv(const char *path, char *const *arguments)
{
    if (!next_ensure_resolved())
        return next.execv(path, arguments);
    if (filters_environment_size(environ))
        return traced_execve(path, arguments, environ);
    struct attempt attempt = begin_exec(path, environ);
    return exec_failed(attempt, next.execv(path, arguments));
}

static int traced_execvp(const char *file, char *const *arguments)
{
    if (!next_ensure_resolved())
        return next.execvp(file, arguments);
    if (filters_environment_size(environ))
        return traced_execvpe(file, arguments, environ);
    struct attempt attempt = begin_exec(file, environ);
    return exec_failed(attempt, next.execvp(file, arguments));
}

HOOK int execve(const char *path, char *const arguments[], char *const environment[])
{
    return traced_execve(path, arguments, environment);
}

HOOK int execv(const char *path, char *const arguments[])
{
    return traced_execv(path, arguments);
}

HOOK int execvp(const char *file, char *const arguments[])
{
    return traced_execvp(file, arguments);
}

HOOK int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return traced_execvpe(file, arguments, environment);
}

HOOK int fexecve(int fd, char *const arguments[], char *const environment[])
{
    struct attempt attempt = begin_exec("", environment);
    return exec_failed(
        attempt, next.fexecve(fd, arguments, ENVIRONMENT_WITH_FILTERS(environment, attempt.room)));
}

ONLY_IN_VERSION(execveat, "2.34")
HOOK int only_execveat(int folder, const char *path, char *const arguments[],
                       char *const environment[], int flags)
{
    struct attempt attempt = begin_exec(path, environment);
    return exec_failed(attempt,
                       next.execveat(folder, path, arguments,
                                     ENVIRONMENT_WITH_FILTERS(environment, attempt.room), flags));
}

long exec_by_syscall(long number, long a, long b, long c, long d, long e)
{
    bool is_at = number == SYS_execveat;
    char *const *environment = (char *const *)(is_at ? d : c);
    struct attempt attempt = begin_exec((const char *)(is_at ? b : a), environment);
    long given = (long)(ENVIRONMENT_WITH_FILTERS(environment, attempt.room));
    return exec_failed(attempt, (int)next.syscall(number, a, b, is_at ? c : given, given, e));
}

enum list_form { PLAIN, SEARCH_PATH, WITH_ENVIRONMENT };

/* The list forms cannot be forwarded as they are, so they become vectors, on the stack. */
static int exec_list(enum list_form form, const char *path, const char *first, va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    while (va_arg(counted, char *))
        count++;
    va_end(counted);

    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);

    if (form == WITH_ENVIRONMENT)
        return traced_execve(path, arguments, va_arg(rest, char *const *));
    return form == SEARCH_PATH ? traced_execvp(path, arguments) : traced_execv(path, arguments);
}

#define LIST_HOOK(name, form)                               \
    HOOK int name(const char *path, const char *first, ...) \
    {                                                       \
        va_list rest;                                       \
        va_start(rest, first);                              \
        int result = exec_list(form, path, first, rest);    \
        va_end(rest);                                       \
        return result;                                      \
    }

LIST_HOOK(execl, PLAIN)
LIST_HOOK(execlp, SEARCH_PATH)
LIST_HOOK(execle, WITH_ENVIRONMENT)
