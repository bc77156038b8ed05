/* Threads free and resize each other's blocks in one arena, so addresses are reused at once. */
// env: GLIBC_TUNABLES=glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0
// expect: allocations=400000 live_blocks=0 threads=5
#include "case.h"

#include <stdatomic.h>

static _Atomic(void *) slots[8];

static void *worker(void *unused)
{
    for (int i = 0; i < 100000; i++) {
        void *theirs = atomic_exchange(&slots[i % 8], mark());
        free(theirs && i % 2 ? realloc(theirs, 3 * MARK) : theirs);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&threads[i], NULL, worker, NULL));
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 8; i++)
        free(slots[i]);
}
