/* One line leaks through 256 stacks, each of them smaller than 128 others that hold steady. */
#include <stdlib.h>
#include <unistd.h>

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

/* Each bit of `way` picks one of two calls. */
static void descend(int depth, unsigned way, void (*act)(void))
{
    if (!depth)
        act();
    else if (way & 1)
        descend(depth - 1, way >> 1, act);
    else
        descend(depth - 1, way / 2, act);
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
