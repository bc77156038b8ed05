/* Small files and paths, with no descriptor kept. */
#pragma once

#include <sys/stat.h>

#include "preload/system/text.h"

/* Reads the start of a file as a string. False, with an empty string, if it cannot. */
bool read_small_file(const char *path, char *buffer, size_t capacity);

/* Like fstatat from the working directory; returns 0 or a negative errno. */
long file_status(const char *path, struct stat *status, int flags);

/* Starts `text` with `path`, after the working directory if it is relative. */
void text_set_absolute_path(struct text *text, const char *path);

/* False only if none of the process's descriptors is open on the file. */
bool file_may_be_open(const char *path);
