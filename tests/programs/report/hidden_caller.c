/* hidden_caller DEPTH: parse() leaks 7,771 bytes, DEPTH calls further down. tidy() leaks nothing.
 */
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void descend(long depth)
{
    if (depth)
        descend(depth - 1);
    else
        block = malloc(7771);
    block = NULL;
}

__attribute__((noinline)) void parse(long depth)
{
    free(block = malloc(16));
    descend(depth);
    block = NULL;
}

__attribute__((noinline)) void tidy(void)
{
    free(block = malloc(16));
    block = NULL;
}

int main(int argc, char **argv)
{
    tidy();
    parse(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    return 0;
}
