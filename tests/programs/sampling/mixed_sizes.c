/* Two call sites whose mean size is that of none of their blocks. */
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) static void keep_mostly_tiny(int turn)
{
    kept = malloc(turn % 500 ? 16 : 64 << 10);
}

__attribute__((noinline)) static void keep_one_huge(int turn)
{
    kept = malloc(turn % 500 ? 256 << 10 : 1 << 30);
}

int main(void)
{
    /* The compiler must not give the first turn a call of its own. */
    for (volatile int turn = 0; turn < 2000000; turn++)
        keep_mostly_tiny(turn);
    for (volatile int turn = 0; turn < 100; turn++)
        keep_one_huge(turn);
    return 0;
}
