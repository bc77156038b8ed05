/* A recorder stores the monotonic time in the header's `recorder_heartbeat`. A ring that expects a
 * recorder starts with 1 there. */
#pragma once

#include "ringbuf/system/clock.h"

/* A recorder that was killed leaves its last one behind. */
static inline bool ring_heartbeat_is_recent(uint64_t heartbeat)
{
    const uint64_t two_seconds = 2000000000;
    return heartbeat > 1 && ring_clock_ns(CLOCK_MONOTONIC) - heartbeat < two_seconds;
}
