/* This process's file in the trace folder. */
#pragma once

#include "ringbuf/write/writer.h"

/* Creates the folder if need be, and a ring with its id set. On failure returns false and, if
 * `may_warn`, says why. */
bool ring_file_create(struct ring_writer *ring, bool trusts_madvise, bool may_warn);

void ring_file_remove(void);

/* Nothing of this image runs after an exec that works, so its successor removes the ring, which it
 * finds under a name made from their pid. If the exec fails, the ring is taken back. */
void ring_file_hand_over(void);
void ring_file_take_back(void);
void ring_file_remove_handed_over(void);
