/* Allocates 7001 bytes now and then. For each, prints the monotonic and the wall time before it,
 * and both after it. */
#include <time.h>
#include <unistd.h>

#include "tests/programs/ring/check.h"

static void print_clocks(void)
{
    struct timespec monotonic;
    struct timespec wall;
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    clock_gettime(CLOCK_REALTIME, &wall);
    printf("%ld%09ld %ld%09ld ", monotonic.tv_sec, monotonic.tv_nsec, wall.tv_sec, wall.tv_nsec);
}

int main(void)
{
    for (int pause_us = 1; pause_us < 200000; pause_us *= 2) {
        print_clocks();
        free(malloc(7001));
        print_clocks();
        putchar('\n');
        usleep(pause_us);
    }
    return 0;
}
