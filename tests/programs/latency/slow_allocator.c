/* A library in front of glibc's allocator, which sleeps for blocks of two sizes. */
#include <stddef.h>
#include <unistd.h>

enum { SLOW_TO_GET = 1001, SLOW_TO_FREE = 1002, GET_US = 2000, FREE_US = 30000 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

static _Thread_local __attribute__((tls_model("initial-exec"))) void *slow_block;

void *malloc(size_t size)
{
    void *block = __libc_malloc(size);
    if (size == SLOW_TO_GET)
        usleep(GET_US);
    if (size == SLOW_TO_FREE)
        slow_block = block;
    return block;
}

void free(void *block)
{
    if (block && block == slow_block) {
        slow_block = NULL;
        usleep(FREE_US);
    }
    __libc_free(block);
}
