/* Holds 8 MiB and has its peak early. Three lower spikes follow, each of 40 MiB and built in its
 * own way, and then so much work that the history is thinned. */
#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1 << 20, SMALL = 256, COUNT = 40 * MIB / SMALL };

static void *volatile block;
static void *volatile blocks[COUNT];

static void work(int milliseconds)
{
    for (int i = 0; i < milliseconds; i++) {
        free(block = malloc(4096));
        usleep(1000);
    }
}

static void free_blocks(void)
{
    for (int i = 0; i < COUNT; i++)
        free(blocks[i]);
}

static void at_once(void)
{
    free(block = malloc(40 * MIB));
}

static void bit_by_bit(void)
{
    for (int i = 0; i < COUNT; i++)
        blocks[i] = malloc(SMALL);
    free_blocks();
}

static void among_frees(void)
{
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = malloc(SMALL);
        free(block = malloc(16));
    }
    free_blocks();
}

int main(void)
{
    block = malloc(8 * MIB);
    free(block = malloc(100 * MIB));
    work(100);
    at_once();
    work(100);
    bit_by_bit();
    work(100);
    among_frees();
    work(2500);
    return 0;
}
