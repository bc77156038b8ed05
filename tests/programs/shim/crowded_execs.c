/* Under a filter and with a large environment, starts 64 programs from children that share its
 * memory: by vfork, or by clone and eight at a time. Prints the failures and the pages gained. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_A_TIME = 8, STACK_SIZE = 32 << 10 };

static int execute(void *unused)
{
    (void)unused;
    execl("/bin/true", "true", NULL);
    _exit(1);
}

static long pages(void)
{
    char line[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file) || fclose(file))
        abort();
    return strtol(line, NULL, 10);
}

static int run_some(int by_clone)
{
    static char stacks[AT_A_TIME][STACK_SIZE];
    for (volatile int i = 0; i < AT_A_TIME; i++) {
        if (by_clone)
            clone(execute, stacks[i] + STACK_SIZE, CLONE_VM | SIGCHLD, NULL);
        else if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            execute(NULL);     /* NOLINT(clang-analyzer-unix.Vfork) */
    }
    int failures = AT_A_TIME;
    for (int status; wait(&status) > 0;)
        failures -= status == 0;
    return failures;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 4500; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "SERVICE_%d_PORT", i);
        setenv(name, "80", 1);
    }
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}))
        abort();
    int by_clone = argc > 1 && strcmp(argv[1], "clone") == 0;
    int failures = run_some(by_clone);
    long before = pages();
    for (int round = 1; round < 8; round++)
        failures += run_some(by_clone);
    printf("%d %ld\n", failures, pages() - before);
    return 0;
}
