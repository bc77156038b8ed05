/* Two processes lose a block of a library's own jemalloc, and free one of malloc's. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void lose_private_block(void);

#ifdef LIBRARY
void *je_malloc(size_t size);

void lose_private_block(void)
{
    je_malloc(64 << 20);
}
#else
int main(void)
{
    fork();
    lose_private_block();
    free(malloc(7000));
    wait(NULL);
    return 0;
}
#endif
