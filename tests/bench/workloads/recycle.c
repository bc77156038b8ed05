/* recycle: a server with four lasting workers. For each number on its input it runs that many short
 * ones, one after another, and answers with a line. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LASTING_WORKERS = 4, CACHE_BYTES = 32 << 20, REQUESTS = 20, SESSION_BYTES = 1 << 20 };

static void *volatile kept;

static void keep_cache(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    kept = memset(malloc(CACHE_BYTES), 1, CACHE_BYTES);
    for (;;)
        pause();
}

static void serve_connection(void)
{
    for (size_t i = 1; i <= REQUESTS; i++)
        free(kept = malloc(100 * i));
    kept = malloc(SESSION_BYTES);
    _exit(0);
}

int main(void)
{
    for (int i = 0; i < LASTING_WORKERS; i++)
        if (!fork())
            keep_cache();
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            pid_t worker = fork();
            if (!worker)
                serve_connection();
            if (worker < 0 || waitpid(worker, NULL, 0) < 0)
                return EXIT_FAILURE;
        }
        dprintf(STDOUT_FILENO, "done\n");
    }
    return 0;
}
