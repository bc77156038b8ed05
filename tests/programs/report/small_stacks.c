/* One line leaks through 256 stacks, each of them smaller than 128 others that hold steady. */
#include <stdlib.h>
#include <unistd.h>

#include "descend.h"

enum { DEPTH = 8, ROUNDS = 500 };

static void *volatile block;

static void remember(void)
{
    block = malloc(100);
}

static void fill_cache(void)
{
    block = malloc(100000);
}

int main(void)
{
    for (unsigned way = 0; way < 128; way++)
        descend(DEPTH, way, fill_cache);
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned way = 0; way < 1U << DEPTH; way++)
            descend(DEPTH, way, remember);
        usleep(1000);
    }
    return 0;
}
