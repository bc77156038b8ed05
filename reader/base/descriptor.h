/* Whole reads and writes on file descriptors. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False, with errno, if not all of it could be written. */
bool write_fully(int fd, const void *bytes, size_t size);

/* Each returns fewer than `size` bytes only at the end of the file, or -1 with errno. */
ssize_t read_fully(int fd, void *bytes, size_t size);
ssize_t read_fully_at(int fd, void *bytes, size_t size, off_t offset);

/* Reads up to `size` bytes from the start of a file, and returns how many: 0 if it cannot. */
size_t read_file_start(const char *path, void *bytes, size_t size);
