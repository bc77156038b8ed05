/* generations fork|spawn N: a line of N descendants, each printing its pid. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    pid_t child = 0;
    for (long left = strtol(argv[2], NULL, 10); child == 0; left--) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        if (left == 0)
            return 0;
        char fewer[24];
        snprintf(fewer, sizeof fewer, "%ld", left - 1);
        if (strcmp(argv[1], "fork") == 0)
            child = fork();
        else if (posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], argv[1], fewer, NULL},
                             environ) != 0)
            return 1;
    }
    return wait(NULL) == child ? 0 : 1;
}
