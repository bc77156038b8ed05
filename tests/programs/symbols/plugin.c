#include <stdlib.h>

void *volatile kept;

static __attribute__((noinline)) void plugin_inner(size_t size)
{
    kept = malloc(size); /* in plugin_inner */
}

void plugin_entry(size_t size)
{
    plugin_inner(size);
    if (size == 1)
        free(kept);
}
