/* Once this is stripped, `tidy_up` has no symbol. It is in no stack either. */
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) static void *tidy_up(size_t size)
{
    return malloc(size + 1);
}

void enter(size_t size)
{
    block = tidy_up(size);
    block = NULL;
}
