#include "preload/calls/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/loader/next.h"

enum { NULL_DEVICE = 1 << 8 | 3 }; /* the major and minor number of /dev/null */

/* These calls are the program's own, so no filter's copy is asked. As within the C library, they
 * are no cancellation points. */
#define PROGRAMS_CALL(name, ...) next.syscall(SYS_##name, ##__VA_ARGS__)

static int check_is_null_device(long fd)
{
    struct stat status;
    if (PROGRAMS_CALL(newfstatat, fd, "", &status, AT_EMPTY_PATH) != 0)
        return -1;
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return 0;
    errno = ENODEV;
    return -1;
}

static int discard_standard_streams(void)
{
    long null = PROGRAMS_CALL(openat, AT_FDCWD, "/dev/null", O_RDWR, 0);
    /* If that failed, the C library's also ends with EBADF. */
    int result = check_is_null_device(null);
    for (int stream = STDIN_FILENO; result == 0 && stream <= STDERR_FILENO; stream++)
        dup2((int)null, stream);
    if (result != 0 || null > STDERR_FILENO)
        PROGRAMS_CALL(close, null);
    return result;
}

int become_daemon(bool keep_directory, bool keep_descriptors)
{
    if (PROGRAMS_CALL(setsid) < 0)
        return -1;
    if (!keep_directory)
        PROGRAMS_CALL(chdir, "/");
    return keep_descriptors ? 0 : discard_standard_streams();
}
