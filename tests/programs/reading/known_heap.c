/* A heap whose figures are known by construction. It uses no stdio, so libc allocates nothing
 * until a thread is started. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static void *volatile kept;

__attribute__((noinline)) static void make_peak(void)
{
    void *blocks[3];
    for (int i = 0; i < 3; i++)
        blocks[i] = malloc(MIB); /* the peak */
    for (int i = 0; i < 3; i++)
        free(blocks[i]);
}

__attribute__((noinline)) static void leak(void)
{
    kept = realloc(malloc(100), 5000); /* the leak */
}

__attribute__((noinline)) static void churn(void)
{
    for (int i = 0; i < 20000; i++)
        free(malloc(24));
}

static void *work(void *name)
{
    churn();
    pthread_setname_np(pthread_self(), name);
    return NULL;
}

int main(int argc, char **argv)
{
    make_peak();
    leak();
    churn();

    const char *extra = argc > 1 ? argv[1] : "";
    if (!strcmp(extra, "map"))
        kept = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!strcmp(extra, "thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, argv[2]);
        pthread_join(thread, NULL);
    }
    if (!strcmp(extra, "wait")) {
        char byte;
        return write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0;
    }
    return 0;
}
