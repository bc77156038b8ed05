/* The heap by slices of time, so that any run of slices can be asked about afterwards, exactly.
 * Its memory grows with the stacks and threads, never with the events. */
#pragma once

#include "reader/analyses/history/activity.h"
#include "reader/analyses/history/slicing.h"
#include "reader/analyses/site_table.h"

/* Under 1 us, under 10 us, and so on; the last is 10 s or more. */
enum { LIFETIME_DECADES = 9 };

/* The blocks that were allocated in one slice. */
struct slice_blocks {
    uint64_t sizes[SIZE_CLASS_COUNT];
    uint64_t lifetimes[LIFETIME_DECADES]; /* of those that have been freed */
};

/* The first moment at which the heap was at its highest in one slice. That may be its start. */
struct slice_peak {
    uint64_t bytes, time_ns;
    uint32_t rises; /* how often it has been replaced by a higher one */
};

struct history {
    struct stream *stream;
    struct slicing slicing;
    struct site_table stacks; /* struct activity */
    GArray *threads;          /* struct activity, by id, with only `allocated` */
    struct slice_blocks blocks[MOST_SLICES];
    struct slice_peak peaks[MOST_SLICES];
    uint32_t present; /* the latest slice that has been reached */
    uint64_t heap_bytes;
};

/* Becomes a consumer of the stream, so it must last until that has finished. */
struct history *history_new(struct stream *stream);
void history_free(struct history *history);

/* Call before reading the fields; it visits every cell. Returns how many slices there are, which is
 * 0 before the window. */
unsigned history_catch_up(struct history *history);
