/* busy_mapper leak|resize|cache|commit: has 64 KiB more in that way at each of 600 steps, and
 * makes enough other calls between them to wrap a small ring. Its shutdown frees the leak. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 64 << 10, STEPS = 600, CACHED = 200, READ_WRITE = PROT_READ | PROT_WRITE };
enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static void *leak(void)
{
    return mmap(NULL, STEP, READ_WRITE, ANONYMOUS, -1, 0);
}

static void *resize(void *region, size_t size)
{
    return mremap(region, size, size + STEP, MREMAP_MAYMOVE);
}

static void renew(void **entry)
{
    if (*entry)
        munmap(*entry, STEP);
    *entry = mmap(NULL, STEP, READ_WRITE, ANONYMOUS, -1, 0);
}

int main(int argc, char **argv)
{
    static void *cache[CACHED], *leaked[STEPS], *volatile block;
    const char *way = argv[argc - 1];
    char *reserved = mmap(NULL, (size_t)STEP * STEPS, PROT_NONE, ANONYMOUS, -1, 0);
    void *region = leak();
    for (size_t i = 0; i < STEPS; i++) {
        if (!strcmp(way, "leak"))
            leaked[i] = leak();
        else if (!strcmp(way, "resize"))
            region = resize(region, (i + 1) * STEP);
        else if (!strcmp(way, "cache"))
            renew(&cache[i % CACHED]);
        else if (!mprotect(reserved + i * STEP, STEP, READ_WRITE))
            memset(reserved + i * STEP, 1, STEP);
        for (int call = 0; call < 500; call++)
            free(block = malloc(1));
        usleep(1000);
    }
    for (size_t i = 0; i < STEPS && leaked[i]; i++)
        munmap(leaked[i], STEP);
    return 0;
}
