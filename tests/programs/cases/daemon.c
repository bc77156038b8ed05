/* A daemon changes directory, closes every descriptor and reuses the numbers for its own data. */
// expect: allocations=500001 live_blocks=1
#include "case.h"

#include <sys/mman.h>
#include <sys/stat.h>

int main(void)
{
    free(malloc(1));
    CHECK(!chdir("/") && !close_range(3, ~0u, 0));
    for (int fd = 3; fd < 20; fd++)
        CHECK(memfd_create("data", 0) == fd && pwrite(fd, "mine", 4, 0) == 4);
    for (int i = 0; i < 500000; i++)
        free(mark());
    pid_t child = fork();
    if (!child)
        _exit(!mark());
    check_exits_cleanly(child);
    for (int fd = 3; fd < 20; fd++) {
        struct stat info;
        CHECK(!fstat(fd, &info) && info.st_size == 4 && lseek(fd, 0, SEEK_CUR) == 0);
    }
    CHECK(dup(0) == 20);
}
