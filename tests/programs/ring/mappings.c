/* Its own anonymous mappings peak at 9 MiB. A file's and the allocator's do not count. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/programs/ring/check.h"

enum { MIB = 1 << 20, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

int main(int argc, char **argv)
{
    (void)argc;
    char *pages = mmap(NULL, 4 * MIB - 1, PROT_READ, ANONYMOUS, -1, 0); /* first mapping */
    CHECK(munmap(pages + 3 * MIB, MIB) == 0);
    CHECK(mmap(pages, MIB, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0) == pages);
    pages = mremap(pages, 3 * MIB, 6 * MIB, MREMAP_MAYMOVE);
    CHECK(pages != MAP_FAILED);

    char *file = mmap(NULL, 16 * MIB, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
    CHECK(mremap(file, 16 * MIB, 32 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
    free(malloc(64 * MIB));
    CHECK(munmap(pages + 1, MIB) != 0);
    CHECK(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0) == MAP_FAILED);

    char *start = sbrk(2 * MIB);
    CHECK(brk(start + 3 * MIB) == 0);
    CHECK(sbrk(-MIB) == start + 3 * MIB);
    CHECK(brk(start) == 0);
    CHECK(munmap(pages, 6 * MIB) == 0);
    return 0;
}
