/* How much of another process is resident, by the kernel's `smaps`. It need not be stopped. */
#pragma once

#include "reader/inspect/memory_map.h"

struct residence {
    uint64_t bytes;              /* Rss */
    uint64_t shared_bytes;       /* of those, what another mapping holds too */
    uint64_t proportional_bytes; /* Pss: each page divided by the number that hold it */
};

/* Summed over all who share some pages, this is those pages' size. */
static inline uint64_t residence_share_of_shared(const struct residence *residence)
{
    uint64_t private_bytes = residence->bytes - MIN(residence->shared_bytes, residence->bytes);
    return residence->proportional_bytes - MIN(private_bytes, residence->proportional_bytes);
}

/* False if the process is gone, or the kernel refuses. */
bool residence_of_process(pid_t pid, struct residence *residence);

struct resident_mapping {
    struct map_entry entry;
    struct residence residence;
};

/* A new array of struct resident_mapping by address, which owns their names. Empty on failure. */
GArray *residence_of_mappings(pid_t pid);
