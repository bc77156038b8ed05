/* Many short threads, each still allocating in the last round of its key destructors. */
// expect: allocations=100000 live_blocks=0 threads=20001
#include "case.h"

static pthread_key_t key;
static __thread int rounds;

static void destroy(void *block)
{
    free(block);
    if (++rounds < 4)
        pthread_setspecific(key, mark());
    else
        free(mark());
}

static void *worker(void *unused)
{
    pthread_attr_t own;
    CHECK(!pthread_getattr_np(pthread_self(), &own));
    pthread_attr_destroy(&own);
    pthread_setspecific(key, mark());
    return unused;
}

int main(void)
{
    free(malloc(1));
    CHECK(!pthread_key_create(&key, destroy));
    for (int i = 0; i < 20000; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, worker, NULL) && !pthread_join(thread, NULL));
    }
}
