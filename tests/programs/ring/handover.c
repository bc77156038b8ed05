/* usage: handover THREADS ROUNDS
 * Prints "ready" and waits for a line, or the end of its input. Then each thread allocates ROUNDS
 * blocks of 7001 bytes, and frees the others', every second one after resizing it to 7002 bytes.
 * Prints "done". */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/programs/ring/check.h"

enum { SLOTS = 8, MAX_THREADS = 64 };

static _Atomic(void *) slots[SLOTS];
static long rounds;

static void *work(void *unused)
{
    for (long i = 0; i < rounds; i++) {
        void *theirs = atomic_exchange(&slots[i % SLOTS], malloc(7001));
        free(i % 2 ? realloc(theirs, 7002) : theirs);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && atoi(argv[1]) <= MAX_THREADS);
    int count = atoi(argv[1]);
    rounds = atol(argv[2]);
    for (int i = 0; i < SLOTS; i++)
        slots[i] = malloc(7001);
    char line;
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &line, 1) >= 0);

    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++)
        free(slots[i]);
    CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
    return 0;
}
