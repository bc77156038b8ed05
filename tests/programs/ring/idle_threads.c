/* idle_threads SIZE ALLOCATIONS FREES exit|kill|busy: makes those calls, then starts threads that
 * allocate for a while. With "busy" they still do so when it is killed. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3, CALLS = 5000 };

static pthread_barrier_t warmed_up;
static void *volatile block;

static void churn(void)
{
    for (size_t i = 0; i < CALLS; i++) {
        void *volatile grown = realloc(malloc(16), 100 + i % 4000);
        free(grown);
    }
}

static void *work(void *stays_busy)
{
    churn();
    pthread_barrier_wait(&warmed_up);
    /* Each block is the largest yet, and so has no row to tell its size by. */
    for (size_t size = 1 << 16; stays_busy; size++) {
        void *volatile largest = malloc(size * 2);
        free(realloc(largest, size));
    }
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    for (long i = 0; i < strtol(argv[2], NULL, 10); i++) {
        block = malloc(strtoul(argv[1], NULL, 10));
        if (i < strtol(argv[3], NULL, 10))
            free(block);
    }
    pthread_barrier_init(&warmed_up, NULL, THREADS + 1);
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, work, strcmp(argv[4], "busy") == 0 ? argv : NULL);
    pthread_barrier_wait(&warmed_up);
    usleep(2000);
    if (strcmp(argv[4], "exit") != 0)
        raise(SIGKILL);
    return 0;
}
