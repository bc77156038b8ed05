/* libtrace-jemalloc.so */
#include "preload/companions/companion.h"

const enum trace_call companion_family = CALL_JEMALLOC;

ACQUIRE(mallocx, a)
RESIZE(rallocx, a, b)
/* It resizes in place, and returns the block's real size, which is too small after a failure. */
RESIZE_TO(xallocx, a, (size_t)result >= b ? old_block : NULL, b)
RELEASE(dallocx)
RELEASE(sdallocx)
