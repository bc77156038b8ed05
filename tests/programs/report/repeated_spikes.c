/* Holds 8 MiB, and five times 50 MiB more for a moment. It makes no call after the last. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    static void *volatile block;
    block = malloc(8 << 20);
    for (int i = 0; i < 5; i++) {
        usleep(100000);
        free(block = malloc(50 << 20));
    }
    usleep(100000);
    return 0;
}
