/* Functions that look like allocators, but keep or lose blocks themselves. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static void *volatile block;
static void *cache[6];
static volatile int cached;

APART void remember(size_t size)
{
    cache[cached++] = malloc(size);
}

APART char *xstrdup(const char *text)
{
    block = malloc(501); /* scratch */
    return block = strdup(text);
}

APART void zmalloc_report(void)
{
    block = malloc(502);
}

#define CALLER(name, size)    \
    APART void name(void)     \
    {                         \
        remember(size);       \
        free(xstrdup(#name)); \
        block = NULL;         \
    }

CALLER(one, 10000)
CALLER(two, 20000)
CALLER(three, 30000)

int main(void)
{
    one();
    two();
    three();
    zmalloc_report();
    while (cached)
        free(cache[--cached]);
    return 0;
}
