/* Functions with an allocator's name and many callers, all of whose blocks leak. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static void *volatile block;
static volatile int status;

APART void log_alloc(const char *what)
{
    block = strdup(what);
}

/* It returns no pointer, and loses only some callers' blocks. */
APART int note_alloc(size_t size)
{
    block = malloc(size);
    if (size < 3)
        free(block);
    return status;
}

/* The only one that hands its block on. */
APART void *pool_alloc(size_t size)
{
    return block = malloc(size);
}

#define CALLER(name, size)         \
    APART void name(void)          \
    {                              \
        log_alloc(#name);          \
        status = note_alloc(size); \
        block = pool_alloc(size);  \
        block = NULL;              \
    }

CALLER(one, 1)
CALLER(two, 2)
CALLER(three, 3)
CALLER(four, 4)
CALLER(five, 5)

int main(void)
{
    one();
    two();
    three();
    four();
    five();
    return 0;
}
