/* Where the tracer's mappings go. Left to itself, the kernel would fill a range that the program
 * has just unmapped, and means to map again with MAP_FIXED or to grow into. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Until then the kernel chooses: a sanitizer that has yet to start would refuse an odd address. */
void placement_begin(void);

/* A hint for mmap, far from the program's mappings and with `size` bytes of room; or 0. A large
 * mapping is aligned with its file, as the kernel would align it. Lock-free. */
uintptr_t placement_take(size_t size, uint64_t file_offset);
