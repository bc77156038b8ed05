/* Giving a ring's address space back while threads write to it. */
#pragma once

#include "ringbuf/write/writer.h"

/* Whether the blocks have more than `allowance` bytes mapped. */
bool ring_exceeds(const struct ring_writer *ring, uint64_t allowance);

/* If so, the ring wraps within those from now on,
 * and the rest is unmapped but for the page that each lane was last at. The file keeps it all, so a
 * recorder loses nothing. This waits for threads that are claiming a block; after a second it gives
 * up, and unmaps nothing. */
void ring_shrink(struct ring_writer *ring, uint64_t allowance);
