/* Many stacks: paths STACKS PAIRS.
 * Makes PAIRS malloc/free pairs, each from one of STACKS call paths, chosen at random. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEVELS = 12, WAYS = 4 };

/* The differing asm comments stop the compiler from merging the calls. */
static __attribute__((noinline)) void *follow(uint32_t path, int levels)
{
    void *block;
    if (levels == 0) {
        block = malloc(48);
        __asm__ volatile("# leaf" ::: "memory");
    } else if (path % WAYS == 0) {
        block = follow(path / WAYS, levels - 1);
        __asm__ volatile("# 0" ::: "memory");
    } else if (path % WAYS == 1) {
        block = follow(path / WAYS, levels - 1);
        __asm__ volatile("# 1" ::: "memory");
    } else if (path % WAYS == 2) {
        block = follow(path / WAYS, levels - 1);
        __asm__ volatile("# 2" ::: "memory");
    } else {
        block = follow(path / WAYS, levels - 1);
        __asm__ volatile("# 3" ::: "memory");
    }
    return block;
}

int main(int argc, char **argv)
{
    uint32_t stacks = argc == 3 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    if (stacks == 0) {
        fputs("usage: paths STACKS PAIRS\n", stderr);
        return 2;
    }
    uint64_t seed = 1;
    for (size_t pairs = strtoul(argv[2], NULL, 10); pairs > 0; pairs--) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        free(follow((uint32_t)(seed >> 32) % stacks, LEVELS));
    }
    return 0;
}
