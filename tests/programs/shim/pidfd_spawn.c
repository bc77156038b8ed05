/* Starts a program that is not traced by pidfd_spawn and pidfd_spawnp, and prints their pids. The
 * library stands in for a C library that has them. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/syscall.h>

__typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;

#ifdef LIBRARY
int pidfd_spawn(int *descriptor, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const environment[])
{
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_NEXT, "posix_spawnp");
    pid_t child;
    int error = spawn(&child, path, actions, attributes, arguments, environment);
    if (!error)
        *descriptor = (int)syscall(SYS_pidfd_open, child, 0);
    return error;
}

__attribute__((alias("pidfd_spawn"))) __typeof__(posix_spawn) pidfd_spawnp;
#else
static void start(__typeof__(posix_spawn) *spawn)
{
    int descriptor;
    siginfo_t child;
    CHECK(!spawn(&descriptor, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, (char *[]){NULL}));
    CHECK(!waitid(P_PIDFD, (id_t)descriptor, &child, WEXITED));
    printf("%d\n", child.si_pid);
}

int main(void)
{
    start(pidfd_spawn);
    start(pidfd_spawnp);
}
#endif
