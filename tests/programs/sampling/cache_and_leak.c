/* cache_and_leak cache|late: a slow leak beside a larger cache that is full from the start and
 * replaces entries at random, or a leak alone that begins after two thirds of the run. */
#include <string.h>
#include <unistd.h>

#include "tests/programs/sampling/keep.h"

enum { REQUESTS = 12000, PER_PAUSE = 40, CACHED = 1500, CACHED_SIZE = 8192, LEAKED_SIZE = 256 };

KEEP_FUNCTION(leak_a_little, LEAKED_SIZE)

static void *cache[CACHED];

__attribute__((noinline)) static void refresh(void **entry)
{
    free(*entry);
    *entry = malloc(CACHED_SIZE);
}

int main(int argc, char **argv)
{
    int late = argc > 1 && strcmp(argv[1], "late") == 0;
    int entries = late ? 1 : CACHED;
    for (int i = 0; i < REQUESTS; i++) {
        refresh(&cache[(i < CACHED ? i : random()) % entries]);
        if (!late || i > REQUESTS * 2 / 3)
            leak_a_little();
        if (i % PER_PAUSE == 0)
            usleep(1000);
    }
    return 0;
}
