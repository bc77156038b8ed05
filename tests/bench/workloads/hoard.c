/* A large heap that turns over: hoard BLOCKS EVENTS.
 * Allocates BLOCKS blocks, and replaces random ones until it has made EVENTS calls. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void **blocks;

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0) {
        fputs("usage: hoard BLOCKS EVENTS\n", stderr);
        return 2;
    }
    size_t events = strtoul(argv[2], NULL, 10);
    blocks = calloc(count, sizeof *blocks);
    if (!blocks)
        return 1;

    uint64_t seed = 1;
    for (size_t calls = 0; calls < events; calls += calls < count ? 1 : 2) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        size_t index = calls < count ? calls : (seed >> 24) % count;
        free(blocks[index]);
        blocks[index] = malloc(16 + (seed >> 59));
    }
    return 0;
}
