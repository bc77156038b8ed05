/* Prints all that can be seen of system(), under a filter that kills a shell which starts a ring.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A waiting command writes to the first pipe once it runs, and then reads from the second. */
enum { RUNS_IN = 3, RUNS_OUT, MAY_END_IN, MAY_END_OUT };
#define WAITING_COMMAND "echo >&4; read line <&5"

static sigjmp_buf before_the_call;

static void require(int holds)
{
    if (!holds)
        abort();
}

static void forbid_flock(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
}

static void jump_back(int number)
{
    siglongjmp(before_the_call, number);
}

static void show_state(const char *when)
{
    struct sigaction interrupt, quit;
    sigset_t mask;
    sigaction(SIGINT, NULL, &interrupt);
    sigaction(SIGQUIT, NULL, &quit);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("%s: handled %d, ignored %d %d, blocked %d, children %d, told %d\n", when,
           interrupt.sa_handler == jump_back, interrupt.sa_handler == SIG_IGN,
           quit.sa_handler == SIG_IGN, sigismember(&mask, SIGCHLD),
           waitpid(-1, NULL, WNOHANG) != -1, getenv("LIBTRACE_SECCOMP") != NULL);
}

static void *run(void *command)
{
    /* NOLINTNEXTLINE(cert-env33-c) */
    printf("status %#x\n", system(command));
    return NULL;
}

static pthread_t start_waiting(void)
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, run, WAITING_COMMAND));
    require(read(RUNS_IN, &(char){0}, 1) == 1);
    return thread;
}

static void finish_waiting(pthread_t thread)
{
    require(write(MAY_END_OUT, "\n", 1) == 1 && !pthread_join(thread, NULL));
}

static void run_alone(void)
{
    char *commands[] = {NULL,           "exit 3",        "-x 2>&-",        "echo $0 $#",
                        "kill -INT $$", "kill -QUIT $$", "kill -INT $PPID"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        run(commands[i]);
    show_state("after commands");
    signal(SIGCHLD, SIG_IGN);
    run("true");
    signal(SIGCHLD, SIG_DFL);
}

/* As interpreters do, which keep an array of their own. */
static void resize_environment_meanwhile(void)
{
    size_t count = 1;
    while (environ[count - 1])
        count++;
    char **own = calloc(count, sizeof *own);
    require(own != NULL);
    environ = memcpy(own, environ, count * sizeof *own);
    pthread_t thread = start_waiting();
    environ = reallocarray(environ, 2 * count, sizeof *own);
    run("kill -INT $$");
    show_state("beside a command");
    finish_waiting(thread);
    show_state("after both");
}

#define EXECUTE_AFTER(split)                              \
    do {                                                  \
        pid_t child = split();                            \
        if (!child) {                                     \
            execl("/bin/sh", "sh", "-c", "exit 5", NULL); \
            _exit(1);                                     \
        }                                                 \
        int status = 0;                                   \
        require(waitpid(child, &status, 0) == child);     \
        printf("executed %#x\n", status);                 \
    } while (0)

static void *execute(void *unused)
{
    EXECUTE_AFTER(fork);
    EXECUTE_AFTER(vfork); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    return unused;
}

/* The environment has more pointers than the stack has room for. */
static void run_on_small_stack(void)
{
    enum { VARIABLES = 20000 };
    static char *large[VARIABLES + 1];
    char **own = environ;
    for (size_t i = 0, from = 0; i < VARIABLES; i++)
        large[i] = own[from] ? own[from++] : "FILLER=";
    environ = large;
    pthread_attr_t attributes;
    pthread_t thread;
    require(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 128 << 10));
    require(!pthread_create(&thread, &attributes, run, "exit 4") && !pthread_join(thread, NULL));
    require(!pthread_create(&thread, &attributes, execute, NULL) && !pthread_join(thread, NULL));
    environ = own;
}

static void abandon_commands(void)
{
    pthread_t thread = start_waiting();
    require(!pthread_cancel(thread) && !pthread_join(thread, NULL));
    show_state("cancelled");
    signal(SIGUSR1, jump_back);
    /* The shell waits until its parent does. */
    if (!sigsetjmp(before_the_call, 1))
        run("until grep -q 'State:.S' /proc/$PPID/status; do :; done; kill -USR1 $PPID; read line "
            "<&5");
    show_state("jumped");
}

int main(void)
{
    int ends[2];
    require(!pipe(ends) && ends[1] == RUNS_OUT);
    require(!pipe(ends) && ends[1] == MAY_END_OUT);
    setbuf(stdout, NULL);
    signal(SIGINT, jump_back);
    signal(SIGQUIT, SIG_IGN);

    pthread_t from_before = start_waiting();
    forbid_flock();
    run("true");
    finish_waiting(from_before);
    show_state("after a call from before the filter");

    run_alone();
    resize_environment_meanwhile();
    run_on_small_stack();
    abandon_commands();
    return 0;
}
