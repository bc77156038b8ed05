/* Allocator-bound worst case: churn THREADS PAIRS DEPTH.
 * Each thread makes PAIRS malloc/free pairs, DEPTH calls deep, from 16 call paths,
 * keeping 1024 blocks of 16 to 527 bytes alive. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if __has_attribute(noclone)
#define KEEP __attribute__((noinline, noclone))
#else
#define KEEP __attribute__((noinline))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

enum { LIVE = 1024, MAX_THREADS = 4096 };
static long pairs;
static int depth;

/* The differing asm comments stop the compiler from merging the two call paths. */
static KEEP void *branch(uint32_t bits, int levels, size_t size)
{
    void *block;
    if (levels == 0) {
        block = malloc(size);
        __asm__ volatile("# leaf" ::: "memory");
    } else if (bits & 1) {
        block = branch(bits >> 1, levels - 1, size);
        __asm__ volatile("# odd" ::: "memory");
    } else {
        block = branch(bits >> 1, levels - 1, size);
        __asm__ volatile("# even" ::: "memory");
    }
    return block;
}

static KEEP void churn(uint32_t seed)
{
    void *live[LIVE] = {0};
    for (long i = 0; i < pairs; i++) {
        seed = seed * 1664525U + 1013904223U;
        free(live[i % LIVE]);
        live[i % LIVE] = branch(seed >> 28, 4, 16 + (seed >> 16) % 512);
    }
    for (int i = 0; i < LIVE; i++)
        free(live[i]);
}

static KEEP void descend(int left, uint32_t seed)
{
    if (left > 0)
        descend(left - 1, seed);
    else
        churn(seed);
    NO_TAIL_CALL();
}

static void *worker(void *seed)
{
    descend(depth, (uint32_t)(uintptr_t)seed);
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];
    int count = argc == 4 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS) {
        fputs("usage: churn THREADS PAIRS DEPTH\n", stderr);
        return 2;
    }
    pairs = strtol(argv[2], NULL, 10);
    depth = (int)strtol(argv[3], NULL, 10);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, worker, (void *)(uintptr_t)(i + 1)))
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
