/* The heap by slices of time, so that any run of slices can be asked about afterwards, exactly.
 * Its memory grows with the stacks and threads, never with the events.
 *
 * The levels, peaks, changes and totals are the heap's, so a ledger can supply them. What each
 * stack or thread allocated, what is alive, sizes and lifetimes come from whichever single calls
 * there are. */
#pragma once

#include "reader/analyses/blocks/block_life.h"
#include "reader/analyses/history/activity.h"
#include "reader/analyses/history/slicing.h"
#include "reader/analyses/site_table.h"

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

struct slice_totals {
    uint64_t heap_bytes;  /* at its end */
    uint64_t highest_rss; /* 0 until it has been measured */
    uint64_t frees;
    struct amount allocated;
    struct slice_blocks *blocks; /* NULL while there are none */
};

struct history {
    struct stream *stream;
    bool is_of_process; /* then it has no `threads` */
    struct slicing slicing;
    struct site_table stacks; /* struct activity */
    GArray *threads;          /* struct activity, by id, with only `allocated` */
    struct slice_totals totals[MOST_SLICES];
    struct slice_peak peaks[MOST_SLICES];
    uint32_t present; /* the latest slice that the heap has reached */
    uint64_t heap_bytes, rss_bytes;
    uint64_t last_loss_ns; /* of single calls; 0 if there was none */
};

/* Becomes a consumer of the stream, which owns it. */
struct history *history_new(struct stream *stream);

/* For one process: an empty one, or a copy of a whole that has had no other. The caller passes on
 * that process's steps, with the history as the state. */
struct history *history_new_of_process(const struct history *whole);
struct history *history_copy_for_process(const struct history *whole);
void history_free(struct history *history);
step_consumer history_take_heap;  /* OF_HEAP_OVER_TIME */
step_consumer history_take_calls; /* OF_SINGLE_CALLS */

/* Call before reading the fields; it visits every cell. Returns how many slices there are, which is
 * 0 before the window. */
unsigned history_catch_up(struct history *history);
