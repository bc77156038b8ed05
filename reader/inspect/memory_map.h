/* The mappings of another process, as the kernel lists them. It need not be stopped. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"

struct map_entry {
    uint64_t start, end;
    uint64_t offset, inode; /* of its file; the inode is 0 if it has none */
    dev_t device;
    bool is_readable, is_writable, is_executable, is_shared;
    char *name; /* a path, a label such as "[stack]", or "" */
};

/* An array of struct map_entry by address, which owns their names. NULL on failure. */
GArray *memory_map_read(pid_t pid, GError **error);

/* The entry that holds `address`, or NULL. */
const struct map_entry *memory_map_find(const GArray *map, uint64_t address);

/* Parses a line of `maps`, or a heading of `smaps`, without its newline. The caller frees the
 * name. */
bool map_entry_parse(const char *line, struct map_entry *entry);
