/* The shim's own memory, which never comes from the program's heap. */
#pragma once

#include <stddef.h>

/* Zeroed, aligned to 64 bytes and never freed; a forked child does not get it. NULL if there is
 * none. Lock-free. */
void *private_memory(size_t size);

/* For a forked child, before it takes any. */
void private_memory_forget(void);
