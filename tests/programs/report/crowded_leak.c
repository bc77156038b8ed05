/* Loses one block while it holds two million others. */
#include <stdlib.h>

int main(void)
{
    static void *volatile block;
    void **list = NULL;
    for (long count = 0; count < 2000000; count++) {
        void **node = malloc(48);
        if (!node)
            abort();
        *node = list;
        list = node;
    }
    block = malloc(48);
    block = NULL;
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
    return block != NULL;
}
