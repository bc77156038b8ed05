#include <stdlib.h>

void *volatile kept;

static __attribute__((noinline)) void descend(int levels)
{
    if (levels)
        descend(levels - 1);
    else
        kept = malloc(7001);
    __asm__ volatile("");
}

int main(void)
{
    descend(3000);
    return 0;
}
