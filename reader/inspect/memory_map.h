/* The mappings of another process, as the kernel lists them. It need not be stopped. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"
#include "reader/inspect/address_range.h"

struct residence {
    uint64_t bytes;              /* Rss */
    uint64_t shared_bytes;       /* of those, what another mapping holds too */
    uint64_t proportional_bytes; /* Pss: each page divided by the number that hold it */
};

struct map_entry {
    uint64_t start, end;
    uint64_t offset, inode; /* of its file; the inode is 0 if it has none */
    dev_t device;
    bool is_readable, is_writable, is_executable, is_shared, is_deleted;
    char *name;                 /* a path, a label such as "[stack]", or "" */
    struct residence residence; /* zero in `maps` */
};

/* An array of struct map_entry by address, which owns their names. `file` is "maps", "smaps", or
 * "smaps_rollup", whose one entry stands for all. NULL, with errno, if that cannot be opened; empty
 * if the process has no memory left. */
GArray *memory_map_list(pid_t pid, const char *file);

/* That of `maps`, but NULL with the cause unless it has entries. */
GArray *memory_map_read(pid_t pid, GError **error);

/* The entry that holds `address`, or NULL. */
static inline const struct map_entry *memory_map_find(const GArray *map, uint64_t address)
{
    return address_ranges_search(map, address);
}

/* Its name, without the kernel's mark on a deleted file. The caller frees it. */
char *map_entry_path(const struct map_entry *entry);

/* A path by which root can open its file even then. The caller frees it. */
char *map_entry_link(const struct map_entry *entry, pid_t live_thread);
