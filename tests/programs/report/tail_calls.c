/* Functions that end in a jump, and so are in no stack. Each block has a size of its own. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

#ifdef HUGE /* more code than a .trace describes */
__asm__(".pushsection .text; .fill 17 << 20; .popsection");
#endif

void *volatile block;
static volatile size_t one = 1;

APART void store(size_t size)
{
    block = malloc(size);
    block = NULL;
}

APART void parse(size_t size)
{
    free(block = malloc(8));
    store(size);
}

APART void *make_name(size_t size)
{
    return malloc(size + 1);
}

APART char *copy_name(const char *name)
{
    return strdup(name + one);
}

APART void middle(size_t size)
{
    store(size + 2);
}

APART void outer(size_t size)
{
    middle(size + 3);
}

static inline __attribute__((always_inline)) void inlined(size_t size)
{
    store(size + 4);
}

APART void host(size_t size)
{
    inlined(size);
}

APART void sometimes(size_t size)
{
    free(block = malloc(9));
    store(size + 5);
}

APART void either(size_t size)
{
    if (one)
        sometimes(size);
    else
        store(size);
}

APART void callback(size_t size)
{
    free(block = malloc(10));
    store(size + 6);
}

APART void tidy(size_t size)
{
    free(block = malloc(size));
}

static void (*volatile hook)(size_t) = callback;

APART void *make_tag(size_t size)
{
    return malloc(size + 7);
}

/* It jumps through a pointer, but no pointer leads to it. */
APART void dispatch(size_t size)
{
    hook(size);
}

int main(int count, char **arguments)
{
    parse(5000 * one);
    block = make_name(300 * one);
    block = copy_name("a name");
    outer(700 * one);
    host(800 * one);
    either(900 * one);
    if (count > 1 && strcmp(arguments[1], "pointers") == 0) {
        void *(*volatile maker)(size_t) = make_tag;
        block = maker(one);
        hook(1000 * one);
        dispatch(2000 * one);
    }
    tidy(11 * one);
    store(one);
    return 0;
}
