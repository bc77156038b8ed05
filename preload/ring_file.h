/* This process's file in the trace folder. */
#pragma once

#include "ringbuf/writer.h"

/* Creates the folder if need be, and a ring with its id set. On failure returns false and, if
 * `may_warn`, says why. */
bool ring_file_create(struct ring_writer *ring, bool trusts_madvise, bool may_warn);

void ring_file_remove(void);
