/* copy_alloc loses a tenth of its blocks, whoever calls it. The callers free all that they get. */
#include <stdlib.h>

static void *volatile lost;

static char *copy_alloc(size_t size, int round)
{
    char *copy = malloc(size);
    if (round % 10)
        return copy;
    lost = copy;
    return NULL;
}

#define CALLER(name, size)             \
    static void name(int round)        \
    {                                  \
        free(copy_alloc(size, round)); \
    }

CALLER(one, 10)
CALLER(two, 200)
CALLER(three, 3000)

int main(void)
{
    for (int round = 0; round < 100; round++) {
        one(round);
        two(round);
        three(round);
    }
    return 0;
}
