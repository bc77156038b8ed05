/* The short way for nearly all records: those in the fixed form whose stacks are known. It does
 * what merger.c would, with the lane's state in registers; tests/unit/fast_decode.c compares the
 * two. */
#pragma once

#include "reader/sources/ring/code_map.h"
#include "reader/sources/ring/event_buffer.h"
#include "reader/sources/ring/lanes.h"

/* Appends the lane's next records for as long as they are such ones, up to `last_stamp` and until
 * there are `wanted` events. False if there was none. The lane must have a head, and no lane of the
 * ring may be within a call that releases. */
bool fast_decode(struct lane_reader *lane, struct id_table stacks, struct event_buffer *buffer,
                 uint64_t last_stamp, size_t wanted);
