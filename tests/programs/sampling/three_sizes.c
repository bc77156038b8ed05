/* Keeps blocks of three sizes, each from a function of its own, among many short-lived ones. */
#include <stdlib.h>

#include "tests/programs/sampling/keep.h"

KEEP_FUNCTION(keep_tiny, 16)
KEEP_FUNCTION(keep_pages, 4 << 10)
KEEP_FUNCTION(keep_huge, 10 << 20)

static void use_briefly(size_t size)
{
    free(realloc(calloc(1, size), 2 * size + 1));
}

int main(void)
{
    for (int i = 0; i < 1000000; i++) {
        keep_tiny();
        if (i % 50 == 0)
            keep_pages();
        if (i % 100000 == 0)
            keep_huge();
        if (i % 10 == 0)
            use_briefly((size_t)i % 3000);
    }
    return malloc((size_t)1 << 62) != NULL;
}
