/* A heap that grows slowly, with spikes far shorter than a slice of the timeline. */
#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1 << 20, ROUNDS = 120 };

static void *volatile kept;

__attribute__((noinline)) static void grow(void)
{
    kept = malloc(MIB / 16);
}

__attribute__((noinline)) static void spike(size_t size)
{
    kept = malloc(size);
    free(kept);
}

/* Something comes and goes on either side of each peak. */
__attribute__((noinline)) static void *stage(size_t size)
{
    return kept = malloc(size);
}

int main(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        void *before = stage(1000);
        spike(round == ROUNDS / 2 ? 50 * MIB : (size_t)(round * 37 % 11) * MIB / 8 + 1);
        free(before);
        free(stage(2000));
        grow();
        usleep(round % 7 ? 10 : 3000);
    }
    return 0;
}
