/* Loses two lists of 64 bytes, whose items of 10 and 20 bytes all come from one place. */
#include <stdlib.h>

static void **volatile list;

static void *known_list(void)
{
    return calloc(1, 64);
}

static void *new_list(void)
{
    return calloc(1, 64);
}

int main(void)
{
    for (int i = 0; i < 2; i++) {
        list = i ? new_list() : known_list();
        list[0] = malloc(10);
        list[1] = malloc(20);
    }
    list = NULL;
    return 0;
}
