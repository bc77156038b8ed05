/* One thread holds the loader's lock until another has allocated from a new call site. */
// expect: allocations=2 live_blocks=0
#include "case.h"

#include <link.h>
#include <semaphore.h>

static sem_t locked, allocated;

static int visit(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    sem_post(&locked);
    sem_wait(&allocated);
    free(mark());
    return 1;
}

static void *worker(void *unused)
{
    sem_wait(&locked);
    free(mark());
    sem_post(&allocated);
    return unused;
}

int main(void)
{
    pthread_t thread;
    sem_init(&locked, 0, 0);
    sem_init(&allocated, 0, 0);
    CHECK(!pthread_create(&thread, NULL, worker, NULL));
    dl_iterate_phdr(visit, NULL);
    pthread_join(thread, NULL);
}
