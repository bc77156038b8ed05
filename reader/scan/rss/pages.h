/* Which pages of a process are resident. Of several processes, each page is given to the first. */
#pragma once

#include "reader/base/owner.h"
#include "reader/inspect/memory.h"
#include "reader/inspect/memory_map.h"

/* Resident pages that follow each other in one mapping. */
struct page_run {
    uint64_t start, end;
    const struct map_entry *mapping;
};

/* The shared pages that have been given to some process. */
struct given_pages *given_pages_new(struct owner *owner);

/* A new array of struct page_run by address, which must not outlast `mappings` (those of
 * `smaps`). `given` is NULL for a process that is measured alone. */
GArray *page_runs_read(const struct process_memory *memory, const GArray *mappings,
                       struct given_pages *given);

/* Private, and with no file's contents behind it. */
bool mapping_is_anonymous(const struct map_entry *mapping);
