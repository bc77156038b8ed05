/* Becomes a daemon, which holds 1,000 bytes, and starts 8 workers in turn that each leave 1 MiB. It
 * is killed when stdin ends. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

int main(void)
{
    pid_t launcher = getpid();
    if (fork())
        return 0;
    while (getppid() == launcher)
        usleep(1000);
    kept = malloc(1000);
    for (int i = 0; i < 8; i++) {
        if (!fork()) {
            kept = malloc(1 << 20);
            return 0;
        }
        wait(NULL);
    }
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    return raise(SIGKILL);
}
