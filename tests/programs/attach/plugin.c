#include "tests/programs/cases/case.h"

#include <sys/mman.h>

void *work(void)
{
    CHECK(mmap(NULL, 5 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    void *block = malloc(MARK);
    NO_TAIL_CALL();
    return block;
}
