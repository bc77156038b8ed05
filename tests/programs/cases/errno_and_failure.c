/* errno is the allocator's alone. A failed realloc leaves its block alive; realloc to 0 frees
 * it. */
// expect: allocations=100002 live_blocks=1
#include "case.h"

#include <stdint.h>

int main(void)
{
    volatile size_t huge = SIZE_MAX / 2;
    free(malloc(MARK * 2));
    for (int i = 0; i < 100000; i++) {
        errno = EDOM;
        free(mark());
        CHECK(errno == EDOM);
    }
    CHECK(!malloc(huge) && errno == ENOMEM);
    CHECK(!calloc(huge, 4));
    CHECK(!realloc(mark(), huge));
    CHECK(!realloc(mark(), 0));
}
