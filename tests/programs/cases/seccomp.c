/* The program forbids itself system calls, on pain of death, and goes on allocating. */
// scenario: only_its_own_calls allocations=300001 live_blocks=1
// scenario: through_syscall allocations=300001 live_blocks=1
// scenario: strict_mode allocations=300001 live_blocks=1
// scenario: no_time_stamp_counter allocations=300002 live_blocks=1
// scenario: refused_filter allocations=300001 live_blocks=1
// scenario: threads_under_filter allocations=20 threads=20
// scenario: arguments_matter allocations=600002 live_blocks=2
// scenario: child_cannot_open incomplete
// scenario: across_exec allocations=300001 live_blocks=1
// scenario: exec_cannot_be_traced incomplete
// scenario: shells_beside_threads incomplete
// scenario: shell_beside_assignments incomplete
// scenario: exec_may_not_create_files incomplete
#include "case.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <wordexp.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), action
#define FILTER(...)                                                     \
    (&(struct sock_fprog){sizeof((struct sock_filter[]){__VA_ARGS__}) / \
                              sizeof(struct sock_filter),               \
                          (struct sock_filter[]){__VA_ARGS__}})

static void install(const struct sock_fprog *filter)
{
    /* The allocator makes calls of its own as it starts. */
    free(mark());
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter));
}

static void work(void)
{
    mark_and_free(299999);
    mark();
}

static void only_its_own_calls(void)
{
    install(FILTER(LOAD(nr), ON(brk, ALLOW), ON(exit_group, ALLOW), KILL));
    work();
}

static void through_syscall(void)
{
    free(mark());
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1);
    REQUIRE(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                     FILTER(LOAD(nr), ON(brk, ALLOW), ON(exit_group, ALLOW), KILL)));
    work();
}

static void strict_mode(void)
{
    free(mark());
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    work();
    syscall(SYS_exit, 0);
}

static void mark_in_child(void)
{
    free(mark());
}

static void no_time_stamp_counter(void)
{
    free(mark());
    REQUIRE(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
    work();
    run_in_child(mark_in_child);
}

/* The kernel refuses a filter that does not end in a return, so a child can still be traced. */
static void refused_filter(void)
{
    free(mark());
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(KILL, LOAD(nr))) == -1);
    run_in_child(work);
}

static void threads_under_filter(void)
{
    install(FILTER(LOAD(nr), ON(gettid, KILL), ON(tgkill, KILL), ON(prctl, KILL), ON(mremap, KILL),
                   ON(getpid, KILL), ON(getrusage, KILL), ALLOW));
    for (int i = 0; i < 19; i++)
        run_in_thread(mark_once);
}

/* Two filters, of which one computes with an argument: madvise may only be MADV_DONTNEED. */
static void arguments_matter(void)
{
    install(FILTER(LOAD(nr), ON(munlock, KILL), ALLOW));
    install(FILTER(LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 1, 0), ALLOW,
                   LOAD(args[2]), BPF_STMT(BPF_ST, 3), BPF_STMT(BPF_LDX | BPF_MEM, 3),
                   BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 2 * MADV_DONTNEED, 0, 1), ALLOW, KILL));
    work();
    work();
}

static void child_cannot_open(void)
{
    install(FILTER(LOAD(nr), ON(openat, KILL), ALLOW));
    run_in_child(work);
}

static void across_exec(void)
{
    install(FILTER(LOAD(nr), ON(statfs, KILL), ON(madvise, KILL), ON(mremap, KILL),
                   ON(getrusage, KILL), ON(readlinkat, KILL), ALLOW));
    execute_scenario("work");
}

static void exec_cannot_be_traced(void)
{
    char *arguments[] = {program_invocation_name, "work", NULL};
    pid_t child;
    install(FILTER(LOAD(nr), ON(flock, KILL), ON(write, KILL), ALLOW));
    CHECK(!posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ));
    check_exits_cleanly(child);
    CHECK(!system("true") && !pclose(popen("true", "r")) && !getenv("LIBTRACE_SECCOMP"));
}

static void *run_shells(void *unused)
{
    for (int i = 0; i < 20; i++)
        CHECK(!system("true") && !pclose(popen("true", "r")) && getenv("PATH"));
    return unused;
}

static void *run_slow_shell(void *unused)
{
    wordexp_t words;
    CHECK(!wordexp("$(sleep 0.2)", &words, 0));
    return unused;
}

static void shells_beside_threads(void)
{
    char **own = environ;
    pthread_t thread;
    install(FILTER(LOAD(nr), ON(flock, KILL), ALLOW));
    CHECK(!pthread_create(&thread, NULL, run_shells, NULL));
    run_shells(NULL);
    CHECK(!pthread_join(thread, NULL) && environ == own && !getenv("LIBTRACE_SECCOMP"));

    /* What `environ` was during another thread's call stays good. */
    CHECK(!pthread_create(&thread, NULL, run_slow_shell, NULL));
    usleep(50000);
    char **seen = environ;
    CHECK(!pthread_join(thread, NULL));
    environ = seen;
    run_shells(NULL);
    CHECK(!getenv("LIBTRACE_SECCOMP"));
}

static void check_expansion(const char *text, const char *name)
{
    wordexp_t words;
    CHECK(!wordexp(text, &words, 0) && words.we_wordc == 2 && !strcmp(words.we_wordv[1], "a=b"));
    const char *value = getenv(name);
    CHECK(value && !strcmp(value, "given") && !getenv("LIBTRACE_SECCOMP"));
}

static void shell_beside_assignments(void)
{
    install(FILTER(LOAD(nr), ON(flock, KILL), ALLOW));
    CHECK(!setenv("EMPTY", "", 1));
    check_expansion("${EMPTY:=given} $(echo a=b)", "EMPTY");
    check_expansion("${UNSET:=given} $(echo a=b)", "UNSET");
}

/* As `man` confines its helpers. Their output stays their own. */
static void exec_may_not_create_files(void)
{
    install(FILTER(LOAD(nr), ON(ftruncate, KILL), ON(fallocate, KILL), ALLOW));
    CHECK(dup2(STDOUT_FILENO, STDERR_FILENO) >= 0);
    execute_scenario("work");
}

RUN_SCENARIO(SCENARIO(only_its_own_calls), SCENARIO(through_syscall), SCENARIO(strict_mode),
             SCENARIO(no_time_stamp_counter), SCENARIO(refused_filter),
             SCENARIO(threads_under_filter), SCENARIO(arguments_matter),
             SCENARIO(child_cannot_open), SCENARIO(across_exec), SCENARIO(exec_cannot_be_traced),
             SCENARIO(shells_beside_threads), SCENARIO(shell_beside_assignments),
             SCENARIO(exec_may_not_create_files), SCENARIO(work))
