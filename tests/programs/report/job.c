/* Loses 1,000 bytes if it is given an argument. */
#include <stdlib.h>

static void *volatile block;

int main(int argc, char **argv)
{
    (void)argv;
    block = malloc(1000);
    if (argc < 2)
        free(block);
    block = NULL;
    return 0;
}
