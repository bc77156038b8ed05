/* Runs a program as the first of a new pid namespace. The first argument says by which call. */
#include <sched.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3 || unshare(CLONE_NEWPID) != 0)
        return 1;
    pid_t child = -1;
    if (strcmp(argv[1], "system") == 0)
        return system(argv[2]) == -1;
    if (strcmp(argv[1], "posix_spawn") == 0)
        posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ);
    else if (strcmp(argv[1], "vfork") == 0)
        child = vfork();
    else
        child = fork();
    if (child == 0) {
        execv(argv[2], argv + 2);
        _exit(1);
    }
    return waitpid(child, NULL, 0) != child;
}
