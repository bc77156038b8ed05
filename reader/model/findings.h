/* What a look into a process's memory has found. Findings travel as events with the trait FINDING,
 * and hold counts, sizes and names: never what the memory held.
 *
 * A scan is any number of EVENT_UNREACHABLE, EVENT_UNJOINED_THREADS and EVENT_HOLDER, each holder
 * followed by its EVENT_HELD, and then one EVENT_SCAN. So half a scan is never taken for a whole.
 * One with EVENT_INDIRECT goes with the blocks of the last EVENT_UNREACHABLE without it.
 * An EVENT_UNJOINED_THREADS with EVENT_OWN_COUNT stands by itself.
 *
 * So does an EVENT_RUNTIME_HOLDS, for blocks that a runtime pointed to as their process ended. One
 * without blocks takes back those before it, as after an exec that failed.
 */
#pragma once

#include "reader/model/estimate.h"
#include "reader/model/event.h"

/* What a command wants looked for. */
enum inspection_goal {
    INSPECT_UNREACHABLE = 1 << 0,
    INSPECT_HOLDERS = 1 << 1,

    /* These stop no process. What RSS consists of: near the peak and at the exit of a program that
     * is run, and when the reading ends if RSS is then far above the heap. */
    INSPECT_RSS = 1 << 2,
    INSPECT_RSS_NOW = 1 << 3,   /* when the reading ends, in any case */
    INSPECT_RSS_OFTEN = 1 << 4, /* every few seconds, while it is far above the heap */
};

/* A .trace stores the numbers below: only ever append. */
enum scan_flag {
    SCAN_WAS_MADE = 1 << 0,
    SCAN_HAS_HOLDERS = 1 << 1,
    SCAN_AT_EXIT = 1 << 2,
    SCAN_IS_CAUTIOUS = 1 << 3, /* freed memory may have counted as a root, and hidden a leak */
};

enum holder_kind {
    HOLDER_GLOBAL,
    HOLDER_SHARED, /* several globals, each of which would keep the blocks alive */
    HOLDER_THREAD_LOCAL,
    HOLDER_FRAME, /* the event's stack is that frame alone; without one, a thread's whole stack */
    HOLDER_MAPPING,
    HOLDER_OLDER_HEAP, /* blocks from before a fork or the start of tracing */
    HOLDER_KIND_COUNT
};

/* How many links a holder's chain has at most. */
enum { DEEPEST_LINK = 8 };

static inline struct amount event_found_amount(const struct event *event)
{
    return (struct amount){event->found.size * event->found.count, event->found.count};
}
