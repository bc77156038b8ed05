/* Four workers each fill 20 MiB of their own, at one address, and fork a child that shares it. All
 * nine processes print their pids, and end with the input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 4, SIZE = 20 << 20 };

static void *volatile kept;

int main(void)
{
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (int i = 0; i < WORKERS; i++) {
        if (fork())
            continue;
        kept = memset(malloc(SIZE), 1 + i, SIZE);
        if (fork() < 0)
            return 1;
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        break;
    }
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    return 0;
}
