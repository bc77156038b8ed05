/* Two processes lose a block of a library's own jemalloc, and free one of malloc's. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void lose_private_block(void);

#ifdef ALLOCATE
void *ALLOCATE(size_t size, int flags);

void lose_private_block(void)
{
    ALLOCATE(64 << 20, 0);
}
#else
int main(void)
{
    lose_private_block();
    pid_t child = fork();
    free(malloc(7744));
    if (child == 0)
        return 0;
    wait(NULL);
    for (int next; (next = getchar()) != EOF; fflush(stdout))
        putchar(next);
    return 0;
}
#endif
