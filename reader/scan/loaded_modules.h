/* A process's executable and libraries, as their headers in its memory describe them. */
#pragma once

#include "reader/inspect/memory.h"
#include "reader/inspect/memory_map.h"

struct loaded_module {
    uint64_t start, end;
    char *path;
    char *build_id;      /* or NULL */
    uint64_t bias;       /* address in memory, less address in the file */
    uint64_t data_start; /* of its first writable segment; `end` if it has none */
    uint64_t thread_local_size, thread_local_used; /* with and without the padding at its end */
};

/* An array of struct loaded_module by address, which owns their strings. */
GArray *loaded_modules_read(const struct process_memory *memory, const GArray *map);

/* The one that holds `address`, or NULL. */
static inline const struct loaded_module *loaded_module_at(const GArray *modules, uint64_t address)
{
    return address_ranges_search(modules, address);
}
