/* A little of everything, for tests/fixtures/make-ring. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 400, MAPPED = 1 << 20 };

static void *work(void *block)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < ROUNDS; i++)
        free(realloc(malloc(1001), 1002));
    free(block);
    return calloc(1, 1003);
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, malloc(1000));
    pthread_join(thread, NULL);

    void *pages = mmap(NULL, MAPPED, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(mremap(pages, MAPPED, 2 * MAPPED, MREMAP_MAYMOVE), 2 * MAPPED);

    if (fork() == 0)
        raise(SIGKILL);
    wait(NULL);
    exit(7);
}
