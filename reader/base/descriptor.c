#include "reader/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { CURRENT_OFFSET = -1 };

/* An inherited pipe may be non-blocking. */
static bool can_retry(int fd, short events)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    struct pollfd wanted = {.fd = fd, .events = events};
    return poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

bool write_fully(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (!can_retry(fd, POLLOUT))
            return false;
    }
    return true;
}

ssize_t read_fully_at(int fd, void *bytes, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        char *to = (char *)bytes + done;
        ssize_t count = offset == CURRENT_OFFSET ? read(fd, to, size - done)
                                                 : pread(fd, to, size - done, offset + (off_t)done);
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (!can_retry(fd, POLLIN))
            return -1;
    }
    return (ssize_t)done;
}

ssize_t read_fully(int fd, void *bytes, size_t size)
{
    return read_fully_at(fd, bytes, size, CURRENT_OFFSET);
}

size_t read_file_start(const char *path, void *bytes, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return 0;
    ssize_t count = read_fully_at(fd, bytes, size, 0);
    close(fd);
    return count < 0 ? 0 : (size_t)count;
}
