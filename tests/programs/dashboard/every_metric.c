/* Gives every metric something in each of its rounds, and more in each than in the one before. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROUNDS = 30, PAUSE_US = 1000, PAGE_BYTES = 4096 };

static void *volatile kept;

/* It is still a temporary, though it outlasts several slices of time. */
__attribute__((noinline)) static void hold_briefly(size_t size)
{
    kept = malloc(size);
    usleep(PAUSE_US);
    free(kept);
}

__attribute__((noinline)) static void *grow(void *block, size_t size)
{
    kept = realloc(block, size);
    return kept;
}

__attribute__((noinline)) static void leak(size_t size)
{
    kept = malloc(size);
}

static void *dispose(void *block)
{
    free(block);
    return NULL;
}

__attribute__((noinline)) static void hand_over(size_t size)
{
    pthread_t thread;
    pthread_create(&thread, NULL, dispose, malloc(size));
    pthread_join(thread, NULL);
}

__attribute__((noinline)) static void map_pages(size_t count)
{
    kept = mmap(NULL, count * PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(kept, count * PAGE_BYTES);
}

int main(void)
{
    libtrace_event work = libtrace_register("work");
    void *buffer = NULL;
    for (size_t round = 1; round <= ROUNDS; round++) {
        libtrace_begin(work);
        hold_briefly(10 * round);
        buffer = grow(buffer, 1000 * round);
        leak(900 + round);
        libtrace_end(work);
        hand_over(round);
        map_pages(round);
    }
    free(buffer);
    return 0;
}
