/* An allocator that is made of the C library's internal names, and has a strdup that does not pass
 * through malloc, as mimalloc's may. */
#include <stddef.h>
#include <string.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void libc_free(void *block) __asm__("__libc_free");

void *malloc(size_t size)
{
    return libc_malloc(size);
}

void free(void *block)
{
    libc_free(block);
}

char *strdup(const char *string)
{
    size_t size = strlen(string) + 1;
    char *copy = libc_malloc(size);
    return copy ? memcpy(copy, string, size) : NULL;
}

size_t malloc_usable_size(void *block)
{
    return block ? ((size_t *)block)[-1] / 16 * 16 - 16 : 0;
}

void *own_malloc(size_t size)
{
    return libc_malloc(size);
}
