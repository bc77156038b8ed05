/* growing mmap|mremap|malloc: takes 64 KiB more every two milliseconds, a hundred times. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 64 << 10, STEPS = 100 };

static void *map_more(void)
{
    return mmap(NULL, STEP, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *extend(void *region, size_t size)
{
    return mremap(region, size, size + STEP, MREMAP_MAYMOVE);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "mmap";
    void *region = map_more();
    for (size_t i = 1; i < STEPS && region != MAP_FAILED; i++) {
        if (strcmp(way, "malloc") == 0)
            region = malloc(STEP);
        else
            region = strcmp(way, "mremap") == 0 ? extend(region, i * STEP) : map_more();
        usleep(2000);
    }
    usleep(50000);
    return region == MAP_FAILED;
}
