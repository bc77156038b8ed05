/* Functions that are named like allocators, and that all leave blocks behind. Each hands them to
 * its callers, which lose them, unless its line says that it drops them. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static void *volatile seen;
static char pool[1 << 16];
static size_t used;

APART int is_bad(const char *text)
{
    return text[0] == 'x';
}

APART void *pool_alloc(size_t size)
{
    seen = malloc(size + 16); /* drops: only a record of the call */
    used = (used + size) % sizeof pool;
    return pool + used;
}

APART char *text_alloc(size_t size, int letter)
{
    char *text = malloc(size); /* drops: on its error path */
    if (!text)
        return NULL;
    memset(text, letter, size);
    if (is_bad(text))
        return NULL; /* NOLINT(clang-analyzer-unix.Malloc) */
    return text;
}

APART char *careful_alloc(size_t size, int letter)
{
    char *text = malloc(size);
    if (!text)
        return NULL;
    memset(text, letter, size);
    if (is_bad(text)) {
        free(text);
        return NULL;
    }
    return text;
}

APART void *sized_alloc(size_t size)
{
    size_t *header = malloc(size + 16);
    if (__builtin_expect(!header, 0))
        return NULL;
    *header = size;
    return header + 2;
}

#define CALLER(name, size, errors)                                  \
    APART static void name(void)                                    \
    {                                                               \
        for (int i = 0; i < 10; i++) {                              \
            seen = pool_alloc(size);                                \
            free(text_alloc((size) + 1, i < (errors) ? 'x' : 'a')); \
            seen = careful_alloc((size) + 2, i ? 'a' : 'x');        \
            seen = sized_alloc((size) + 3);                         \
        }                                                           \
    }

CALLER(one, 100, 0)
CALLER(two, 200, 1)
CALLER(three, 300, 5)
CALLER(four, 400, 9)
CALLER(five, 500, 10)

int main(void)
{
    one();
    two();
    three();
    four();
    five();
    return 0;
}
