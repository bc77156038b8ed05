/* Two processes lose 1,000 bytes with each request. One ends after three quarters of the run, and
 * is replaced. The other is a child too, or with an argument the first process itself. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUESTS = 1200 };

static void *volatile block;

static void serve(int requests)
{
    for (int i = 0; i < requests; i++) {
        block = malloc(1000);
        usleep(900);
    }
    while (wait(NULL) > 0) {
    }
    exit(0);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (fork() == 0) {
        if (fork() == 0)
            serve(REQUESTS * 3 / 4);
        wait(NULL);
        serve(REQUESTS / 4);
    }
    serve(argc > 1 || fork() == 0 ? REQUESTS : 0);
}
