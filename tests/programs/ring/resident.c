/* usage: resident MIB PAIRS
 * Touches MIB mebibytes, and gives them back. Before and after that, it makes PAIRS allocations and
 * frees, and lets time pass. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/programs/ring/check.h"

static void churn(long pairs)
{
    for (long i = 0; i < pairs; i++)
        free(malloc(100));
    usleep(50000);
    free(malloc(100));
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t size = (size_t)atol(argv[1]) << 20;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    memset(pages, 1, size);
    churn(atol(argv[2]));
    munmap(pages, size);
    churn(atol(argv[2]));
    return 0;
}
