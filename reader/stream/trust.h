/* How far the figures that come from a stream's steps can be believed, and why. */
#pragma once

#include "reader/stream/filter.h"

/* How much of a process the stream has seen, up to the end of the window. */
struct coverage {
    bool selected; /* by the filter, and alive at some time in the window */
    bool ended;    /* its last event was delivered */
    uint64_t lost_events;
    bool uncounted_loss; /* of OCaml's events, which has no bearing on the heap */
    unsigned modes;      /* a bit for each enum trace_mode that it has been in */
    bool misses_calls;   /* within the window, through loss or a mode that does not record them */
    bool samples_are_whole; /* it has every live sample: none was lost, or the ring listed them */
    bool misses_history;    /* it misses calls at any time, so a free may match no block */
};

/* From best to worst. */
enum certainty {
    ANSWER_EXACT,
    ANSWER_ESTIMATED, /* from samples */
    ANSWER_AT_LEAST,  /* from the calls that were kept */
    ANSWER_UNKNOWN,
};

/* Why the events do not tell everything. */
enum gap {
    GAP_LOST = 1 << 0,
    GAP_DAMAGED = 1 << 1,
    GAP_PAUSED = 1 << 2,
    GAP_UNTRACED = 1 << 3,
    GAP_MISSED_SAMPLES = 1 << 6,
    /* These two are as the user asked, and leave a trace complete. */
    GAP_COUNTERS = 1 << 4,
    GAP_SAMPLED = 1 << 5,
};

struct trust {
    unsigned gaps;            /* enum gap */
    enum certainty calls;     /* those within the window */
    enum certainty survivors; /* the blocks that are live now, or were left over */
    enum certainty history;   /* the heap at every moment, and so its peak; never a lower bound */
};

struct trust trust_in_process(const struct filter *filter, const struct process *process,
                              struct coverage coverage);

/* In sums over the selected processes, of which `parts` has each one's struct trust. One that was
 * not traced is left out of the sums, and only adds its gap. */
struct trust trust_in_sum(const struct filter *filter, const GArray *parts);
