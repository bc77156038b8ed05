#include "preload/system/files.h"

#include <fcntl.h>

#include "ringbuf/system/syscall.h"

bool read_small_file(const char *path, char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    long fd = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long length = SYSCALL(read, fd, buffer, capacity - 1);
    SYSCALL(close, fd);
    if (length < 0)
        return false;
    buffer[length] = '\0';
    return true;
}

long file_status(const char *path, struct stat *status, int flags)
{
    *status = (struct stat){0};
    return SYSCALL(newfstatat, AT_FDCWD, path, status, flags);
}

void text_set_absolute_path(struct text *text, const char *path)
{
    *text = text_in(text->bytes, text->capacity);
    if (path[0] != '/') {
        long size = SYSCALL(getcwd, text->bytes, text->capacity);
        text->length = size > 1 ? (size_t)size - 1 : 0;
        if (text->length > 1)
            text_add(text, "/");
        while (text_after(path, "./"))
            path += 2;
    }
    text_add(text, path);
}
