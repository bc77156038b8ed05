#include "preload/calls/shell_command.h"

#include <errno.h>
#include <paths.h>
#include <signal.h>
#include <sys/syscall.h>

#include "preload/loader/next.h"
#include "preload/loader/symbol_table.h"
#include "preload/sandbox/filters.h"
#include "preload/state/process.h"
#include "preload/system/turns.h"

enum { KEYBOARD_SIGNALS = 2, COULD_NOT_EXECUTE = W_EXITCODE(127, 0) };

/* These are the command's alone, from the first thread's call to the last one's return. */
static struct {
    const int number;
    struct sigaction programs_action;
} keyboard[KEYBOARD_SIGNALS] = {{.number = SIGINT}, {.number = SIGQUIT}};

/* Fills in those that the program itself does not ignore. */
static void ignore_keyboard(sigset_t *heeded)
{
    struct turn turn = turn_take(&process->is_preparing_shell);
    bool is_first = process->shell_commands++ == 0;
    sigemptyset(heeded);
    for (int i = 0; i < KEYBOARD_SIGNALS; i++) {
        if (is_first)
            sigaction(keyboard[i].number, &(struct sigaction){.sa_handler = SIG_IGN},
                      &keyboard[i].programs_action);
        if (keyboard[i].programs_action.sa_handler != SIG_IGN)
            sigaddset(heeded, keyboard[i].number);
    }
    turn_end(&turn);
}

static void heed_keyboard(void)
{
    struct turn turn = turn_take(&process->is_preparing_shell);
    if (--process->shell_commands <= 0) {
        process->shell_commands = 0; /* below that, a signal handler has forked */
        /* One that was ignored already may have been so for a call of the C library's system(). */
        for (int i = 0; i < KEYBOARD_SIGNALS; i++)
            if (keyboard[i].programs_action.sa_handler != SIG_IGN)
                sigaction(keyboard[i].number, &keyboard[i].programs_action, NULL);
    }
    turn_end(&turn);
}

static int start_shell(pid_t *shell, const char *command, const sigset_t *heeded,
                       const sigset_t *mask)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, heeded);
    posix_spawnattr_setsigmask(&attributes, mask);
    /* glibc's has had the "--" since 2.38, which also brought strlcpy. */
    char *since_2_38[] = {"sh", "-c", "--", (char *)command, NULL};
    char *before[] = {"sh", "-c", (char *)command, NULL};
    return filters_spawn(next.posix_spawn, shell, _PATH_BSHELL, NULL, &attributes,
                         c_library_symbol("strlcpy") ? since_2_38 : before, environ);
}

/* For a thread that is cancelled, or jumps out of a signal handler. */
static void abandon_shell(void *pid)
{
    pid_t shell = *(pid_t *)pid;
    kill(shell, SIGKILL);
    /* No cancellation point, and the program's own call. */
    (void)TEMP_FAILURE_RETRY(next.syscall(SYS_wait4, shell, NULL, 0, NULL));
    heed_keyboard();
}

static int await_shell(pid_t shell)
{
    /* Before glibc 2.34, a program without threads has no such handlers. */
    bool has_handlers = next._pthread_cleanup_push && next._pthread_cleanup_pop;
    struct _pthread_cleanup_buffer handler;
    if (has_handlers)
        next._pthread_cleanup_push(&handler, abandon_shell, &shell);
    int status;
    if (TEMP_FAILURE_RETRY(next.waitpid(shell, &status, 0)) != shell)
        status = -1;
    if (has_handlers)
        next._pthread_cleanup_pop(&handler, false);
    return status;
}

static int status_of(const char *command)
{
    sigset_t signals, programs_mask;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &programs_mask);
    ignore_keyboard(&signals);

    pid_t shell;
    int error = start_shell(&shell, command, &signals, &programs_mask);
    int status = error ? COULD_NOT_EXECUTE : await_shell(shell);

    heed_keyboard();
    sigprocmask(SIG_SETMASK, &programs_mask, NULL);
    if (error)
        errno = error;
    return status;
}

int run_shell_command(const char *command)
{
    return command ? status_of(command) : status_of("exit 0") == 0;
}
