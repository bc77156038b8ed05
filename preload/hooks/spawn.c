/* Starting children. A forked child opens its own ring from an atfork handler or its first hook. */

#include "preload/calls/children.h"
#include "preload/calls/daemon.h"
#include "preload/calls/shell_command.h"
#include "preload/calls/shell_environment.h"
#include "preload/hooks/clone.h"
#include "preload/hooks/versions.h"
#include "preload/lifecycle/end.h"
#include "preload/lifecycle/fork.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/lookup.h"
#include "preload/loader/next.h"
#include "preload/loader/older_glibc.h"
#include "preload/sandbox/filters.h"
#include "preload/system/files.h"
#include "ringbuf/system/syscall.h"

HOOK pid_t fork(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_before_fork();
    return note_fork(next.fork(), &origin);
}

ONLY_IN_VERSION(_Fork, "2.34")
HOOK pid_t only__Fork(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_before_fork();
    return note_fork(next._Fork(), &origin);
}

HOOK int forkpty(int *terminal, char *name, const struct termios *modes, const struct winsize *size)
{
    struct walk_origin origin = WALK_ORIGIN();
    next_ensure_resolved();
    /* Before glibc 2.34, which brought _Fork, this is libutil's and calls the hook for fork. */
    if (!next._Fork) {
        __typeof__(forkpty) *real = next.forkpty;
        if (!real)
            real = function_loaded_later("libutil.so.1", "forkpty");
        return real ? real(terminal, name, modes, size) : -1;
    }
    process_before_fork();
    return note_fork(next.forkpty(terminal, name, modes, size), &origin);
}

static bool is_c_librarys(const void *function)
{
    return module_at(function) == module_at(next.clock_gettime);
}

/* The C library's makes the parent exit by a way that no hook sees, so it could not be scanned. Any
 * other library's comes through the hooks. */
HOOK int daemon(int keep_directory, int keep_descriptors)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!process_ensure_started() || !is_c_librarys(next.daemon))
        return next.daemon(keep_directory, keep_descriptors);
    process_before_fork();
    pid_t child = note_fork(next.fork(), &origin);
    if (child > 0) {
        process_note_exit(0);
        process_await_inspection();
        next._exit(0);
    }
    return child < 0 ? -1 : become_daemon(keep_directory, keep_descriptors);
}

/* 0 if it cannot be read. */
static pid_t pid_behind(int descriptor)
{
    char path[48], facts[256];
    struct text name = text_in(path, sizeof path);
    text_add(&name, "/proc/thread-self/fdinfo/");
    text_add_number(&name, (uint64_t)descriptor, 10);
    const char *line = read_small_file(path, facts, sizeof facts) ? strstr(facts, "\nPid:") : NULL;
    return line ? (pid_t)text_to_number(text_after(line, "\nPid:")) : 0;
}

enum spawn_result { GIVES_PID, GIVES_DESCRIPTOR };

#define SPAWN_HOOK(hook, function, form)                                                         \
    HOOK int hook(int *result, const char *program, const posix_spawn_file_actions_t *actions,   \
                  const posix_spawnattr_t *attributes, char *const arguments[],                  \
                  char *const environment[])                                                     \
    {                                                                                            \
        struct walk_origin origin = WALK_ORIGIN();                                               \
        bool is_traced = process_ensure_started();                                               \
        int unwanted = 0;                                                                        \
        int *child = result || (form) == GIVES_DESCRIPTOR ? result : &unwanted;                  \
        int error = filters_spawn(next.function, child, program, actions, attributes, arguments, \
                                  environment);                                                  \
        if (is_traced && !error)                                                                 \
            children_note_start(                                                                 \
                &(struct child){CALL_POSIX_SPAWN, pid_from(form, child), program, environment},  \
                &origin);                                                                        \
        return error;                                                                            \
    }

static pid_t pid_from(enum spawn_result form, const int *result)
{
    if (form == GIVES_PID)
        return *result;
    return result ? pid_behind(*result) : 0;
}

SPAWN_HOOK(posix_spawn, posix_spawn, GIVES_PID)
SPAWN_HOOK(posix_spawnp, posix_spawnp, GIVES_PID)

/* These give a file that cannot be executed to the shell. */
SPAWN_HOOK(old_posix_spawn, old_posix_spawn, GIVES_PID)
SPAWN_HOOK(old_posix_spawnp, old_posix_spawnp, GIVES_PID)
VERSIONS_OF_SPAWN(posix_spawn)
VERSIONS_OF_SPAWN(posix_spawnp)

SPAWN_HOOK(only_pidfd_spawn, pidfd_spawn, GIVES_DESCRIPTOR)
SPAWN_HOOK(only_pidfd_spawnp, pidfd_spawnp, GIVES_DESCRIPTOR)
ONLY_IN_VERSION(pidfd_spawn, "2.39")
ONLY_IN_VERSION(pidfd_spawnp, "2.39")

static int system_under_filters(const char *command)
{
    if (is_c_librarys(next.system))
        return run_shell_command(command);
    bool was_lent = shell_environment_lend();
    int status = next.system(command);
    shell_environment_take_back(was_lent);
    return status;
}

HOOK int system(const char *command)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!next_ensure_resolved())
        return next.system(command);
    children_note_start(&(struct child){CALL_SYSTEM, 0, "/bin/sh", environ}, &origin);
    int status =
        filters_are_passed_in(environ) ? system_under_filters(command) : next.system(command);
    if (status == -1)
        children_note_failed_start(0);
    return status;
}

HOOK FILE *popen(const char *command, const char *mode)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!next_ensure_resolved())
        return next.popen(command, mode);
    process_ensure_started();
    bool was_lent = shell_environment_lend();
    FILE *pipe = next.popen(command, mode);
    shell_environment_take_back(was_lent);
    if (pipe)
        children_note_start(&(struct child){CALL_POPEN, 0, "/bin/sh", environ}, &origin);
    return pipe;
}

static long faults_of_awaited_children(void)
{
    struct rusage usage = {0};
    SYSCALL(getrusage, RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt;
}

/* It runs a shell as popen does. Only the kernel can tell whether it did, since what looks like a
 * command may be none. */
HOOK int wordexp(const char *text, wordexp_t *words, int flags)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!process_ensure_started() || flags & WRDE_NOCMD || !strpbrk(text, "(`"))
        return next.wordexp(text, words, flags);
    long faults = faults_of_awaited_children();
    bool was_lent = shell_environment_lend();
    int error = next.wordexp(text, words, flags);
    shell_environment_take_back(was_lent);
    if (faults_of_awaited_children() != faults)
        children_note_start(&(struct child){CALL_POPEN, 0, "/bin/sh", environ}, &origin);
    return error;
}
