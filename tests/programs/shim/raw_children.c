/* Starts children and programs as sandboxes do, without fork and the exec functions. */
#include "tests/programs/cases/case.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* As small as runc's. */
static _Alignas(16) char stack[4096];

static void set_file_limit(rlim_t files)
{
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){files, files}));
}

/* A ring could no longer be made once it allocates. */
static int confine_and_leak(void *unused)
{
    (void)unused;
    set_file_limit(0);
    return !mark();
}

static pid_t start_child(const char *way)
{
    if (!strcmp(way, "clone"))
        return clone(confine_and_leak, stack + sizeof stack, SIGCHLD, NULL);
    struct clone_args request = {.exit_signal = SIGCHLD};
    long child = !strcmp(way, "SYS_clone") ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
                                           : syscall(SYS_clone3, &request, sizeof request);
    if (!child)
        _exit(confine_and_leak(NULL));
    return (pid_t)child;
}

static void execute_without_preload(const char *way)
{
    char *arguments[] = {"/bin/true", NULL}, *environment[] = {NULL};
    for (const char *const *path = (const char *[]){"/absent", "/bin/true", NULL}; *path; path++) {
        long result = !strcmp(way, "SYS_execve")
                          ? syscall(SYS_execve, *path, arguments, environment)
                          : syscall(SYS_execveat, AT_FDCWD, *path, arguments, environment, 0);
        CHECK(result == -1 && errno == ENOENT);
    }
    CHECK(false);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1 && syscall(SYS_clone3, 8, 64) == -1);
    if (strstr(argv[1], "exec"))
        execute_without_preload(argv[1]);
    if (argc > 2)
        set_file_limit(0);
    check_exits_cleanly(start_child(argv[1]));
}
