/* slow_leak exit|kill|wait: a service that leaks a little with each request, in several threads.
 * Its cache is filled at once and then only turns over. `wait` prints a line and waits for input.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/sampling/keep.h"

enum { THREADS = 2, REQUESTS = 200000, CACHED = 200, CACHED_SIZE = 3000, LEAKED_SIZE = 50 };

KEEP_FUNCTION(leak_a_little, LEAKED_SIZE)

__attribute__((noinline)) static void refresh(void **entry)
{
    free(*entry);
    *entry = malloc(CACHED_SIZE);
}

static void *serve(void *unused)
{
    void *cache[CACHED] = {0};
    for (int i = 0; i < REQUESTS; i++) {
        refresh(&cache[i % CACHED]);
        leak_a_little();
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    char byte = '\n';
    if (argc > 1 && strcmp(argv[1], "kill") == 0)
        raise(SIGKILL);
    if (argc > 1 && strcmp(argv[1], "wait") == 0)
        return write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0;
    return 0;
}
