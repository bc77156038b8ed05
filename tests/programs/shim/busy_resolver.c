/* An IFUNC resolver makes more calls than the tracer keeps before it is ready. */
#include <stdlib.h>

static int succeed(void)
{
    return 0;
}

__attribute__((used)) static int (*resolve(void))(void)
{
    static void *volatile block;
    for (int i = 0; i < 100; i++) {
        block = malloc(10);
        block = realloc(block, 10);
        free(block = realloc(block, 10));
    }
    return succeed;
}

__attribute__((ifunc("resolve"))) static int chosen(void);

int call_chosen(void)
{
    return chosen();
}
