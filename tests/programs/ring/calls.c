/* Each of C's allocation calls, with sizes from 7001 up; then calls that count as nothing. */
#include <malloc.h>
#include <stdint.h>

#include "tests/programs/ring/check.h"

/* The C library may be older than C23. */
__attribute__((weak)) void free_sized(void *block, size_t size);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment, size_t size);

static volatile size_t too_much = SIZE_MAX / 2;

int main(void)
{
    void *block = malloc(7001); /* first call */
    block = realloc(block, 7002);
    free(reallocarray(block, 47, 149));
    free_sized(calloc(4, 1751), 7004);
    CHECK(posix_memalign(&block, 64, 7005) == 0);
    free(block);
    free(memalign(64, 7006));
    free(valloc(7007));
    free_aligned_sized(aligned_alloc(32, 7008), 32, 7008);
    free(pvalloc(7009));
    CHECK(realloc(realloc(NULL, 7010), 0) == NULL);

    block = malloc(7011);
    free(NULL);
    CHECK(!malloc(too_much) && !calloc(too_much, 4));
    CHECK(!realloc(block, too_much) && !reallocarray(block, too_much, 4));
    CHECK(posix_memalign(&block, 3, 7012) != 0);
    return 0;
}
