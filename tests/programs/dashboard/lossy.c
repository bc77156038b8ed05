/* Loses five small blocks that each point to a large one, keeps a cache, and never joins a thread.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile *volatile cache;
static void *volatile *volatile item;

__attribute__((noinline)) static void fill(void *volatile *slot)
{
    *slot = malloc(1000);
}

__attribute__((noinline)) static void lose_list(void)
{
    for (int i = 0; i < 5; i++) {
        item = malloc(sizeof *item);
        fill(item);
    }
    item = NULL;
}

__attribute__((noinline)) static void keep_cache(void)
{
    cache = calloc(20, sizeof *cache);
    for (int i = 0; i < 20; i++)
        fill(&cache[i]);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* The thread has ended once it no longer has a clock. */
__attribute__((noinline)) static void forget_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    for (clockid_t clock; pthread_getcpuclockid(thread, &clock) == 0;)
        usleep(1000);
}

int main(void)
{
    lose_list();
    keep_cache();
    forget_thread();
    return 0;
}
