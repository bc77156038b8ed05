/* Cuts the window into equal slices of time, and doubles their width whenever they run out. Every
 * slicing of one stream has the same edges, and those are also edges of the timeline's points. */
#pragma once

#include "reader/stream/stream.h"

/* A run has between half of this many slices and all of them. */
enum { MOST_SLICES = 256, NARROWEST_SLICE_NS = 1000 };

struct slicing {
    uint64_t origin_ns; /* UINT64_MAX until the window opens */
    unsigned doublings;
};

#define SLICING_BEFORE_WINDOW ((struct slicing){.origin_ns = UINT64_MAX})

/* Call before each batch, and before reading the results. */
static inline void slicing_find_origin(struct slicing *slicing, const struct stream *stream)
{
    if (slicing->origin_ns == UINT64_MAX && stream_window_is_open(stream))
        slicing->origin_ns = stream_window_start(stream);
}

static inline uint64_t slice_start_ns(struct slicing slicing, uint64_t slice)
{
    return slicing.origin_ns + (slice * NARROWEST_SLICE_NS << slicing.doublings);
}

/* A slice includes its end. The first also takes whatever came before the window. */
static inline uint64_t slice_at(struct slicing slicing, uint64_t time_ns)
{
    if (time_ns <= slicing.origin_ns)
        return 0;
    return (time_ns - slicing.origin_ns - 1) / NARROWEST_SLICE_NS >> slicing.doublings;
}

/* Finds the origin, and doubles the width until `time_ns` lies in a slice. Returns how often it has
 * doubled: the caller then moves what it has for slice `i` to `i >> doublings`. */
static inline unsigned slicing_reach(struct slicing *slicing, const struct stream *stream,
                                     uint64_t time_ns)
{
    slicing_find_origin(slicing, stream);
    unsigned doublings = 0;
    for (; G_UNLIKELY(slice_at(*slicing, time_ns) >= MOST_SLICES); doublings++)
        slicing->doublings++;
    return doublings;
}
