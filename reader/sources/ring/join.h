/* Joining a process that has long been running, as if it started now. For its recorder. */
#pragma once

#include "reader/sources/ring/ring_reader.h"

/* Clears away some of the blocks before `end_ticket` unread. Returns whether more are left. */
bool join_skip_blocks(struct ring_reader *reader, uint64_t end_ticket);

/* Discards all that has happened, and starts the process anew at this moment. */
void join_now(struct ring_reader *reader);
