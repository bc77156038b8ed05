#include "preload/system/files.h"

#include <dirent.h>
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

struct file_identity {
    dev_t device;
    ino_t inode;
};

static __attribute__((noinline)) struct file_identity identity_of(long folder, const char *path)
{
    struct stat status = {0};
    SYSCALL(newfstatat, folder, path, &status, 0);
    return (struct file_identity){status.st_dev, status.st_ino};
}

bool file_may_be_open(const char *path)
{
    struct file_identity file = identity_of(AT_FDCWD, path);
    long folder =
        SYSCALL(openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return true;
    _Alignas(struct dirent64) char entries[sizeof(struct dirent64)];
    bool is_open = false;
    long size = 0;
    while (!is_open && (size = SYSCALL(getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size && !is_open;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            struct file_identity other = identity_of(folder, entry->d_name);
            is_open = other.device == file.device && other.inode == file.inode;
            at += entry->d_reclen;
        }
    }
    SYSCALL(close, folder);
    return is_open || size < 0;
}
