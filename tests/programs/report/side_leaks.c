/* Functions that are named like allocators, and lose memory themselves. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static void *volatile block;
static void *volatile kept[4];
static volatile int kept_count;

/* Its result is freed, and its scratch buffer is not. */
static APART void *image_alloc(size_t width)
{
#ifndef WITHOUT_SCRATCH
    block = malloc(width); /* scratch */
#endif
    return block = malloc(4 * width);
}

/* Its result is never freed either. */
static APART void *table_alloc(size_t rows)
{
    block = malloc(rows); /* index */
    return block = malloc(8 * rows);
}

/* Loses a block only now and then. */
static APART void *frame_alloc(size_t size)
{
    if (size > 500)
        block = malloc(size + 1); /* spill */
    return block = malloc(size);  /* frame */
}

static APART void log_alloc(const char *what)
{
    block = strdup(what); /* copy */
}

static APART void count_alloc(size_t size)
{
    block = malloc(size); /* count */
}

/* A true wrapper, though only its second line's blocks remain. */
static APART void *list_realloc(void *old, size_t size)
{
    if (!old)
        return block = malloc(size);
    return block = realloc(old, size);
}

#define CALLER(name, size)                                       \
    static APART void name(void)                                 \
    {                                                            \
        free(image_alloc(size));                                 \
        kept[kept_count++] = table_alloc(size);                  \
        free(frame_alloc(size));                                 \
        log_alloc(#name);                                        \
        void *list = list_realloc(NULL, size);                   \
        if ((size) > 500)                                        \
            kept[kept_count++] = list_realloc(list, 2 * (size)); \
        else                                                     \
            free(list);                                          \
    }

CALLER(thumb, 100)
CALLER(poster, 900)

#define COUNTER(name, size)      \
    static APART void name(void) \
    {                            \
        count_alloc(size);       \
        block = NULL;            \
    }

COUNTER(one, 1)
COUNTER(two, 2)
COUNTER(three, 3)
COUNTER(four, 4)
COUNTER(five, 5)

int main(void)
{
    thumb();
    poster();
    one();
    two();
    three();
    four();
    five();
    return 0;
}
