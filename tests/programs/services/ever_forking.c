/* ever_forking [COMMAND]: says "ready" after some workers, and goes on forking them until its stdin
 * ends. After each it gives any command to system(). */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    for (int workers = 0; poll(&input, 1, 2) == 0; workers++) {
        if (workers == 100 && (puts("ready") < 0 || fflush(stdout)))
            return 1;
        if (!fork())
            _exit(malloc(100) == NULL);
        wait(NULL);
        if (argc > 1 && system(argv[1]) != 0)
            return 1;
    }
    return 0;
}
