/* A program started under small file-size and address-space limits runs, and is traced. */
// expect: allocations=10 live_blocks=10
#include "case.h"

#include <sys/resource.h>

int main(int argc, char **argv)
{
    if (argc == 1) {
        CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 << 20, 16 << 20}));
        CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}));
        execl(argv[0], argv[0], "limited", NULL);
        return 1;
    }
    for (int i = 0; i < 10; i++)
        mark();
    CHECK(malloc(200 << 20));
}
