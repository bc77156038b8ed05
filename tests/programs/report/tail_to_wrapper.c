/* A correct helper ends in a tail call to a wrapper, whose other callers leak. */
#include <stdlib.h>

#define KEEP __attribute__((noinline))

void *volatile block;

KEEP void *pool_alloc(size_t size)
{
    void *allocated = malloc(size);
    if (!allocated)
        abort();
    return allocated;
}

KEEP void *buffer_for(size_t size)
{
    free(block = malloc(32));
    return pool_alloc(size);
}

KEEP void login(void)
{
    block = pool_alloc(200);
}

KEEP void upload(void)
{
    block = pool_alloc(3000);
}

int main(void)
{
    for (size_t i = 1; i <= 10; i++) {
        free(buffer_for(i));
        login();
        upload();
    }
}
