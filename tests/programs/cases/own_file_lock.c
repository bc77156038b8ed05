/* A program that runs once at a time locks its own file. Any close of that file would end the lock.
 */
// expect: allocations=2 live_blocks=0
#include "case.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
    const int fd = 100;
    if (argc == 1) {
        /* The lock outlasts an exec, and so is there when the tracer starts. */
        int opened = open("/proc/self/exe", O_RDONLY);
        CHECK(dup2(opened, fd) == fd && !close(opened));
        CHECK(!fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}));
        CHECK(execl(argv[0], argv[0], "again", NULL) == 0);
    }
    free(mark());
    usleep(1100000); /* the tracer then looks at its modules' files */
    free(mark());
    struct flock found = {.l_type = F_WRLCK};
    CHECK(!fcntl(fd, F_OFD_GETLK, &found) && found.l_type == F_RDLCK);
}
