/* Two functions with the same code, and one function with two names. */
#include <stdlib.h>

#ifndef LINKAGE
#define LINKAGE
#endif

static void *volatile kept;
static volatile size_t size = 7001;

__attribute__((noinline)) LINKAGE void make_cat(size_t bytes)
{
    kept = malloc(bytes);
}

__attribute__((noinline)) LINKAGE void make_dog(size_t bytes)
{
    kept = malloc(bytes);
}

__attribute__((noinline)) void reserve(void)
{
    kept = calloc(1, 7003);
}

void set_aside(void) __attribute__((alias("reserve")));

int main(void)
{
    make_cat(size);
    make_dog(size + 1);
    set_aside();
    return 0;
}
