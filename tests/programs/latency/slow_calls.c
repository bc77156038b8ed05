/* With slow_allocator.c: a thread makes 20 slow allocations among 1000, and one slower free. */
#include <pthread.h>
#include <stdlib.h>

static void *work(void *result)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 979; i++)
        free(malloc(10));
    for (int i = 0; i < 20; i++)
        free(malloc(1001)); /* slow to get */
    free(malloc(1002));     /* slow to free */
    return result;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
