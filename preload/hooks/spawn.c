/* Starting children. A forked child opens its own ring from an atfork handler or its first hook. */
#include <sys/single_threaded.h>

#include "preload/calls/children.h"
#include "preload/lifecycle/end.h"
#include "preload/lifecycle/fork.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "preload/sandbox/filters.h"

static pid_t note_fork(pid_t pid, const struct walk_origin *origin)
{
    process_after_fork(pid == 0);
    if (pid > 0)
        children_note_start(&(struct child){.call = CALL_FORK, .pid = pid}, origin);
    return pid;
}

HOOK pid_t fork(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_before_fork();
    return note_fork(next.fork(), &origin);
}

HOOK pid_t _Fork(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_before_fork();
    return note_fork(next._Fork(), &origin);
}

HOOK int forkpty(int *terminal, char *name, const struct termios *modes, const struct winsize *size)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_before_fork();
    return note_fork(next.forkpty(terminal, name, modes, size), &origin);
}

/* The parent exits inside this call, by a way that no hook sees. */
HOOK int daemon(int keep_directory, int keep_descriptors)
{
    struct walk_origin origin = WALK_ORIGIN();
    children_note_start(&(struct child){.call = CALL_FORK}, &origin);
    process_note_exit(0);
    uint64_t generation = process_generation;
    int result = next.daemon(keep_directory, keep_descriptors);
    if (process_ensure_started() && generation == process_generation) {
        children_note_failed_start(0);
        process_cancel_end();
    }
    return result;
}

static int spawn(__typeof__(posix_spawn) *function, const struct walk_origin *origin, pid_t *result,
                 const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const *arguments,
                 char *const *environment)
{
    pid_t unwanted;
    pid_t *pid = result ? result : &unwanted;
    int error = function(pid, program, actions, attributes, arguments,
                         ENVIRONMENT_WITH_FILTERS(environment));
    if (!error)
        children_note_start(&(struct child){CALL_POSIX_SPAWN, *pid, program, environment}, origin);
    return error;
}

HOOK int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const arguments[],
                     char *const environment[])
{
    struct walk_origin origin = WALK_ORIGIN();
    process_ensure_started();
    return spawn(next.posix_spawn, &origin, pid, path, actions, attributes, arguments, environment);
}

HOOK int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const arguments[],
                      char *const environment[])
{
    struct walk_origin origin = WALK_ORIGIN();
    process_ensure_started();
    return spawn(next.posix_spawnp, &origin, pid, file, actions, attributes, arguments,
                 environment);
}

/* A shell gets `environ`, which can be exchanged only where no other thread may be using it. */
#define LEND_ENVIRONMENT()                                                                     \
    char **const own_environment = environ;                                                    \
    char **const lent_environment =                                                            \
        __libc_single_threaded ? (char **)ENVIRONMENT_WITH_FILTERS(own_environment) : environ; \
    exchange_environment(own_environment, lent_environment)

static void exchange_environment(char **old, char **new)
{
    if (old != new &&environ == old)
        environ = new;
}

HOOK int system(const char *command)
{
    struct walk_origin origin = WALK_ORIGIN();
    children_note_start(&(struct child){CALL_SYSTEM, 0, "/bin/sh", environ}, &origin);
    LEND_ENVIRONMENT();
    int status = next.system(command);
    exchange_environment(lent_environment, own_environment);
    if (status == -1)
        children_note_failed_start(0);
    return status;
}

HOOK FILE *popen(const char *command, const char *mode)
{
    struct walk_origin origin = WALK_ORIGIN();
    process_ensure_started();
    LEND_ENVIRONMENT();
    FILE *pipe = next.popen(command, mode);
    exchange_environment(lent_environment, own_environment);
    if (pipe)
        children_note_start(&(struct child){CALL_POPEN, 0, "/bin/sh", environ}, &origin);
    return pipe;
}
