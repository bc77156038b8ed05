/* Durations by the slice of time in which they ended, so that any run of slices has percentiles.
 * Counts, totals and extremes are exact. To bound its memory, the durations themselves are rounded:
 * at first as in a histogram, and more coarsely when there are many different ones. */
#pragma once

#include "reader/analyses/history/slicing.h"

struct duration_slice {
    uint64_t count, total, min, max;
    uint64_t cut; /* those of unknown length, which are in none of the above */
};

struct duration_history {
    const struct stream *stream;
    struct slicing slicing;
    unsigned bits;      /* as for histogram_round() */
    GHashTable *counts; /* by rounded duration and slice */
    struct duration_slice slices[MOST_SLICES];
};

struct duration_count {
    uint32_t slice;
    uint64_t duration_ns, count;
};

struct duration_history *duration_history_new(const struct stream *stream);
void duration_history_free(struct duration_history *history);

void duration_history_add(struct duration_history *history, uint64_t end_ns, uint64_t duration_ns);
void duration_history_add_cut(struct duration_history *history, uint64_t end_ns);

/* In the slices of the stream's present, and rounded to `most_counts` if the coarsest rounding
 * gets there. */
struct duration_history *duration_history_copy(const struct duration_history *history,
                                               unsigned most_counts);

/* A new array of struct duration_count, by slice and then by duration. */
GArray *duration_history_list(const struct duration_history *history);
