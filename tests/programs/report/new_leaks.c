/* Always leaks in main and in a thread's first function. With "main", "thread" or "worker" as its
 * argument, a function that runs there leaks too. With "spike" or "quiet spike", it touches 100 MiB
 * for a while. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile block;
static const char *way = "";

static void leak_if(const char *place)
{
    if (!strcmp(way, place))
        block = malloc(500);
    block = NULL;
}

static void *serve(void *unused)
{
    block = malloc(1000);
    leak_if("thread");
    return unused;
}

static void spike(void)
{
    enum { SIZE = 100 << 20 };
    usleep(100000);
    void *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        abort();
    memset(pages, 1, SIZE);
    if (!strcmp(way, "spike"))
        munmap(pages, SIZE);
    else
        madvise(pages, SIZE, MADV_DONTNEED);
}

int main(int argc, char **argv)
{
    way = argc > 1 ? argv[1] : way;
    if (strstr(way, "spike"))
        spike();
    if (!fork()) {
        leak_if("worker");
        return 0;
    }
    wait(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL))
        return 1;
    block = malloc(2000);
    leak_if("main");
    return 0;
}
