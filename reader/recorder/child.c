#include "reader/recorder/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/base/error.h"
#include "reader/inspect/namespaces.h"
#include "ringbuf/system/procfs.h"

enum { STATUS_OF_SIGNAL = 128 };

static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

static volatile sig_atomic_t child_pid; /* 0 once it has ended */
static volatile sig_atomic_t ending_signal;
static sigset_t ignored_at_start;

static bool asks_for_end(int number)
{
    return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
           !sigismember(&ignored_at_start, number);
}

/* A terminal signals the whole foreground group, but a hang-up only the session's leader. */
static bool has_reached_child(int pid, const siginfo_t *info)
{
    if (info->si_code != SI_KERNEL)
        return info->si_pid == pid;
    if (info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid()))
        return false;
    return getpgid(pid) == getpgrp();
}

static void forward(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    int saved_errno = errno;
    int pid = child_pid;
    if (asks_for_end(number))
        ending_signal = number;
    if (pid && !has_reached_child(pid, info))
        kill(pid, number);
    errno = saved_errno;
}

static void forward_signal(int number)
{
    struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction before;
    if (sigaction(number, &action, &before) == 0 && before.sa_handler == SIG_IGN)
        sigaddset(&ignored_at_start, number);
}

static void start_forwarding(int pid)
{
    child_pid = pid;
    for (size_t i = 0; i < G_N_ELEMENTS(forwarded_signals); i++)
        forward_signal(forwarded_signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        forward_signal(number);
}

/* What we change around the fork, and the child must get back. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

static G_NORETURN void become_program(char *const *argv, char *const *environment,
                                      bool output_to_stderr, const struct inheritance *inheritance,
                                      int report_fd)
{
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    if (!output_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        execvpe(argv[0], argv, environment);
    int cause = errno;
    write_fully(report_fd, &cause, sizeof cause);
    _exit(EXIT_FAILURE);
}

static int fork_program(char *const *argv, char *const *environment, bool output_to_stderr,
                        int report_fd)
{
    struct inheritance inheritance;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inheritance.mask);
    /* If SIGCHLD stayed ignored, the exit status would be lost. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);

    int pid = fork();
    if (pid == 0)
        become_program(argv, environment, output_to_stderr, &inheritance, report_fd);
    if (pid > 0)
        start_forwarding(pid);
    sigprocmask(SIG_SETMASK, &inheritance.mask, NULL);
    return pid;
}

int child_start(char *const *argv, char *const *environment, bool output_to_stderr, GError **error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        fail_to(error, "run", argv[0]);
        return -1;
    }
    int pid = fork_program(argv, environment, output_to_stderr, report[1]);
    int cause = pid < 0 ? errno : 0;
    close(report[1]);
    int wait_status;
    if (read_fully(report[0], &cause, sizeof cause) == sizeof cause)
        child_reap(true, &wait_status);
    close(report[0]);
    if (!cause)
        return pid;
    g_set_error(error, G_SPAWN_ERROR, cause == ENOENT ? G_SPAWN_ERROR_NOENT : G_SPAWN_ERROR_FAILED,
                "cannot run %s: %s", argv[0], g_strerror(cause));
    return -1;
}

static uint64_t faults_of_its_children;
static bool adopts_orphans, has_reaped_orphans;

static void count_faults_of_children(int pid)
{
    struct procfs procfs;
    struct procfs_process process = {0};
    procfs_init(&procfs);
    pid_t id = proc_id_of(pid);
    if (id > 0)
        procfs_read(&procfs, id, &process);
    faults_of_its_children = process.faults_of_children;
}

void child_adopt_orphans(void)
{
    adopts_orphans = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

bool child_was_childless(void)
{
    /* A child that only probes the kernel, or fails to execute, takes fewer. */
    enum { FEWEST_FAULTS = 8 };
    return adopts_orphans && faults_of_its_children < FEWEST_FAULTS && !has_reaped_orphans &&
           waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT | WNOHANG) != 0;
}

bool child_reap(bool wait, int *wait_status)
{
    /* Forwarding stops while the pid is still the child's. */
    int pid = child_pid;
    siginfo_t info = {0};
    int options = WEXITED | WNOWAIT | (wait ? 0 : WNOHANG);
    if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &info, options)) != 0 || !info.si_pid)
        return false;
    child_pid = 0;
    count_faults_of_children(pid);
    return waitpid(pid, wait_status, 0) == pid;
}

void child_reap_orphans(void)
{
    for (siginfo_t info = {0}; (getpid() == 1 || adopts_orphans) &&
                               waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | WNOHANG) == 0 &&
                               info.si_pid && info.si_pid != child_pid &&
                               info.si_code != CLD_TRAPPED;)
        has_reaped_orphans |= waitpid(info.si_pid, NULL, WNOHANG) > 0;
}

bool child_signal(int number)
{
    int pid = child_pid;
    siginfo_t info = {0};
    return pid && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT | WNOHANG) == 0 &&
           !info.si_pid && kill(pid, number) == 0;
}

int child_take_ending_signal(void)
{
    return __atomic_exchange_n(&ending_signal, 0, __ATOMIC_RELAXED);
}

int child_imitate_end(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);

    int number = WTERMSIG(wait_status);
    sigset_t just_it;
    sigemptyset(&just_it);
    sigaddset(&just_it, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core file would replace the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &just_it, NULL);
    raise(number);
    return STATUS_OF_SIGNAL + number;
}
