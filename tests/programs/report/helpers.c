/* Functions that look like wrappers, since their callers' arguments decide the size. Only
 * pool_alloc() is one. The others lose their block, or free it themselves. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static void *volatile block;

static APART void checksum(const char *text)
{
    block = strdup(text);
    block = NULL;
}

static APART void allocate_and_count(const char *text)
{
    block = malloc(10 * strlen(text));
    block = NULL;
}

/* Loses its block only for the longest text. */
static APART void validate(const char *text)
{
    block = malloc(100 * strlen(text));
    if (strlen(text) < 10)
        free(block);
    block = NULL;
}

static APART void tidy(const char *text)
{
    free(block = malloc(1000 * strlen(text)));
    block = NULL;
}

static APART void *pool_alloc(size_t size)
{
    return block = malloc(size);
}

#define CALLER(name, text)        \
    static APART void name(void)  \
    {                             \
        checksum(text);           \
        allocate_and_count(text); \
        validate(text);           \
        tidy(text);               \
        pool_alloc(sizeof(text)); \
        block = NULL;             \
    }

CALLER(login, "alice")
CALLER(search, "select")
CALLER(upload, "the body of a request")

static APART void one_line_two_ways(int copies)
{
    block = copies ? strdup("a text that is longer than the other block") : malloc(1);
    block = NULL;
}

int main(void)
{
    one_line_two_ways(0);
    one_line_two_ways(1);
    login();
    search();
    upload();
    return 0;
}
