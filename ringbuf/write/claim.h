/* Taking the ring's next block: a new one while the ring can grow, and then the oldest. */
#pragma once

#include "ringbuf/write/writer.h"

/* Returns an empty block in state RING_BLOCK_WRITING and its control word, or NULL if every block
 * is being written. It may first wait for a recorder, until that has been silent for a second.
 * `*control` comes in as that of the caller's last block, or 0. */
struct ring_block *ring_claim_block(struct ring_writer *ring, uint64_t *control);

/* Whether the ring is small and full, and so needs no more system calls. */
bool ring_is_flight_recorder(const struct ring_writer *ring);

/* Makes the next `bytes` of blocks need no system call, as far as that is possible. */
void ring_prepare_blocks(struct ring_writer *ring, uint64_t bytes);

/* For shrink.h, which has set `is_resizing`. Claims that begin after this keep to the first `most`
 * blocks, which is a power of two. */
void ring_confine_claims(struct ring_writer *ring, uint32_t most);

/* Once the other blocks are unmapped: makes the RSS as if the ring had always had this size. */
void ring_restore_resident_steps(struct ring_writer *ring);
