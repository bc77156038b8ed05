/* What the events of a ledger say. A source gives them for a process whose single calls are
 * missing, in part or wholly. From the first EVENT_LEDGER on, they alone describe its heap. */
#pragma once

#include "reader/model/estimate.h"
#include "reader/model/event.h"
#include "ringbuf/format/ledger.h"

/* Of EVENT_LEDGER. A .trace stores these numbers. */
enum ledger_limit {
    LEDGER_OF_SAMPLES = 1 << 0, /* its amounts are estimates */
    LEDGER_HAD_GAP = 1 << 1,    /* it lacks what was allocated before some pause or count ended */
    LEDGER_RAN_OUT = 1 << 2,    /* it lacks blocks for which it had no memory */
    LEDGER_PREDATES_JOIN = 1 << 3,    /* its heap has blocks from before the process was joined */
    LEDGER_HAS_SMALL_STACKS = 1 << 4, /* of which its history has only a few moments */
};

struct ledger_status {
    unsigned limits;       /* enum ledger_limit */
    unsigned modes;        /* a bit for each enum trace_mode that bears on it */
    unsigned sample_level; /* the highest among its samples */
    uint64_t peak_limit;   /* the heap was never larger */
    uint64_t peak_ns;      /* if not 0, the changes that follow lead to the peak, which was then */
    uint64_t other_frees;  /* of blocks that it does not have */
};

static inline void event_set_ledger_status(struct event *event, struct ledger_status status)
{
    event->words[0] = status.peak_limit;
    event->words[1] = status.peak_ns;
    event->words[2] =
        status.other_frees << 20 | status.sample_level << 16 | status.modes << 8 | status.limits;
}

static inline struct ledger_status event_ledger_status(const struct event *event)
{
    uint64_t packed = event->words[2];
    return (struct ledger_status){packed & 0xff,      packed >> 8 & ((1U << MODE_COUNT) - 1),
                                  packed >> 16 & 0xf, event->words[0],
                                  event->words[1],    packed >> 20};
}

/* The history's levels name only the largest stacks. EVENT_LEDGER_CENSUS tells the same past again,
 * of every stack but at fewer moments. */

/* The flags of EVENT_LEDGER_LEVEL, EVENT_LEDGER_CENSUS and EVENT_LEDGER_CALLS. */
enum ledger_flag {
    LEDGER_FALLS = 2,   /* of a level */
    LEDGER_UNDATED = 2, /* of calls: they were made at any time before */

    /* A level is that of a whole stack, or without one of all the small stacks. Calls are all of a
     * period's, and only give the dates of those that are, or will be, given as undated. */
    LEDGER_LACKS_SIZE = 4,
    LEDGER_OF_RANGE = 8, /* the size is the smallest of a ring_size_range() */

    /* Such changes lead to a past spike and back at one time, so a reader can do without them. */
    LEDGER_OF_SPIKE = LEDGER_LACKS_SIZE | LEDGER_OF_RANGE,
};

/* Either part of a level's change may be below zero. It is stored so as to be mostly zeros. */
static inline void event_set_ledger_amount(struct event *event, struct amount amount)
{
    event->ledger.blocks = amount.blocks;
    event->ledger.excess_bytes = amount.bytes - amount.blocks * event->ledger.size;
}

static inline struct amount event_ledger_amount(const struct event *event)
{
    uint64_t blocks = event->ledger.blocks;
    return (struct amount){event->ledger.excess_bytes + blocks * event->ledger.size, blocks};
}

static inline uint64_t event_ledger_largest_size(const struct event *event)
{
    uint64_t size = event->ledger.size;
    return event->flags & LEDGER_OF_RANGE && size >= RING_SMALLEST_RANGE
               ? ring_size_range_start(ring_size_range(size) + 1) - 1
               : size;
}
