/* The shim's own memory, which never comes from the program's heap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum { PRIVATE_MEMORY_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

/* Zeroed, aligned to 64 bytes and never freed; a forked child does not get it. NULL if there is
 * none. Lock-free. */
void *private_memory(size_t size);

/* Makes the next `size` bytes need no system call, as far as that is possible. */
void private_memory_reserve(size_t size);

/* Unmaps what was mapped ahead and is not yet taken, where that is more than `allowance`. */
void private_memory_trim(uint64_t allowance);

/* Forked children get a copy after all, of what has been taken so far. */
void private_memory_pass_to_children(void);

bool private_memory_contains(uintptr_t address);

/* The address of the pointer to its newest mapping, for the guide. */
uintptr_t private_memory_list(void);

/* After mlockall: for what has been taken so far, and for what will be under MCL_FUTURE. */
void private_memory_unlock(void);
void private_memory_expect_locking(void);

/* Unmaps all of it, which nothing may use any more. */
void private_memory_release(void);

/* For a forked child, before it takes any. */
void private_memory_forget(void);
