/* A library that wraps heap functions as most do: it looks the next ones up when it first needs
 * them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

#ifndef ONLY_FREE
void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = dlsym(RTLD_NEXT, "malloc");
    return next(size);
}
#endif

void free(void *block)
{
    static void (*next)(void *);
    if (!next)
        next = dlsym(RTLD_NEXT, "free");
    next(block);
}
