/* usage: family HOW...
 * Allocates 7001 bytes and starts a child for each HOW, which says how that one ends. Prints the
 * children's pids. */
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/ring/check.h"

static char *self;
static void *inherited;

static void end_as(const char *how, pid_t parent)
{
    free(inherited);
    CHECK(malloc(7002));
    if (strcmp(how, "exit") == 0)
        exit(3);
    if (strcmp(how, "_exit") == 0)
        _exit(4);
    if (strcmp(how, "signal") == 0)
        raise(SIGKILL);
    if (strcmp(how, "failed-exec") == 0 && execl("/nonexistent", "", NULL) != 0)
        exit(5);
    while (strcmp(how, "orphan") == 0 && getppid() == parent)
        usleep(1000);
    execl(self, self, NULL);
    abort();
}

static pid_t start_child(const char *how)
{
    pid_t parent = getpid();
    pid_t pid;
    if (strcmp(how, "spawn") == 0)
        CHECK(posix_spawn(&pid, self, NULL, NULL, (char *[]){self, NULL}, environ) == 0);
    else if ((pid = fork()) == 0)
        end_as(how, parent);
    return pid;
}

int main(int argc, char **argv)
{
    self = argv[0];
    inherited = malloc(7001);
    for (int i = 1; i < argc; i++) {
        pid_t pid = start_child(argv[i]);
        if (strcmp(argv[i], "orphan") != 0)
            CHECK(waitpid(pid, NULL, 0) == pid);
        dprintf(STDOUT_FILENO, "%d\n", pid);
    }
    return 0;
}
