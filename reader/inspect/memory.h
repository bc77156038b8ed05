/* The memory of another process. It need not be stopped, but may then change during a read. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"

struct process_memory;

/* NULL if the kernel refuses. Several threads may use the result at once. */
struct process_memory *process_memory_open(pid_t pid, GError **error);
void process_memory_close(struct process_memory *memory);

/* Returns how many bytes were read: it ends at the first page that the process itself could not
 * read. Reading a page that was never touched maps it. */
size_t process_memory_read(const struct process_memory *memory, uint64_t address, void *bytes,
                           size_t size);

/* Also writes to code and other read-only private pages, as a debugger does. */
bool process_memory_write(const struct process_memory *memory, uint64_t address, const void *bytes,
                          size_t size, GError **error);

/* Bits of a page's entry in the kernel's `pagemap`. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_FILE_OR_SHARED (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)

/* The entries of `count` pages, from the one that holds `address`. False if the kernel gives none.
 */
bool process_memory_pages(const struct process_memory *memory, uint64_t address, uint64_t *entries,
                          size_t count);
