/* Allocates from 2^DEPTH stacks. Blocks of 100 bytes are never freed, and all others are. */
#include <stdlib.h>

#ifndef DEPTH
#define DEPTH 15
#endif

enum { HELD = 1000 };

static void *volatile kept;
static void *held[HELD];

static void descend(unsigned path, int depth);

static void left(unsigned path, int depth)
{
    descend(path, depth + 1);
}

static void right(unsigned path, int depth)
{
    descend(path, depth + 1);
}

static void descend(unsigned path, int depth)
{
    if (depth < DEPTH) {
        (path >> depth & 1 ? right : left)(path, depth);
    } else if (path % 3 == 0) {
        kept = malloc(100);
    } else {
        free(held[path % HELD]);
        held[path % HELD] = malloc(101 + path % 900);
    }
}

int main(void)
{
    for (unsigned path = 0; path < 1U << DEPTH; path++)
        descend(path, 0);
    for (int i = 0; i < HELD; i++)
        free(held[i]);
    return 0;
}
