/* Processes that die without a word, long after their last call.
 *   respawn  a worker of 10 MiB is replaced each time it dies
 *   idle     a worker holds 30 MiB while another takes 20, and is killed later
 *   orphan   the same, but it is the first process that holds them, so nobody waits for it */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, STEP_US = 100000 };

static void *volatile block;

static void die_holding(size_t size, int steps)
{
    block = malloc(size);
    usleep(steps * STEP_US);
    (void)raise(SIGKILL);
}

int main(int argc, char **argv)
{
    const char *story = argc > 1 ? argv[1] : "";
    if (strcmp(story, "respawn") == 0) {
        for (int i = 0; i < 4; i++, wait(NULL))
            if (fork() == 0)
                die_holding(10 * (size_t)MIB, 1);
        return 0;
    }
    if (fork() == 0) {
        usleep(3 * STEP_US);
        block = malloc(20 * (size_t)MIB);
        return 0;
    }
    if (strcmp(story, "orphan") == 0 || fork() == 0)
        die_holding(30 * (size_t)MIB, 10);
    while (wait(NULL) > 0) {
    }
    return 0;
}
