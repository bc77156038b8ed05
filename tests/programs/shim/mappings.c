/* Maps 1, 2, 4 and 8 MiB, of which only the last is a file's. */
#include "tests/programs/cases/case.h"

#include <fcntl.h>
#include <sys/mman.h>

static void map(size_t mib, int flags, int fd)
{
    CHECK(mmap(NULL, mib << 20, PROT_READ, flags, fd, 0) != MAP_FAILED);
}

int main(void)
{
    map(1, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    map(2, MAP_PRIVATE, open("/dev/zero", O_RDONLY));
    map(4, MAP_SHARED, open("/dev/zero", O_RDWR));
    map(8, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY));
}
