/* Memory and call rates over the window, all selected processes together, in bounded space: when
 * the points run out, neighbours are merged. Whether the heap is known is for stats.h to say. */
#pragma once

#include "reader/stream/stream.h"

/* A long run has between half of this many points and all of them. */
enum { TIMELINE_CAPACITY = 1024 };

enum memory_kind { MEMORY_HEAP, MEMORY_MAPPED, MEMORY_RSS, MEMORY_KIND_COUNT };

/* The stretch of time from `start_ns` to `end_ns`. RSS is 0 until it has been measured. */
struct timeline_point {
    uint64_t start_ns, end_ns;
    uint64_t highest[MEMORY_KIND_COUNT]; /* so no peak is missed */
    uint64_t last[MEMORY_KIND_COUNT];
    uint64_t allocations, frees, bytes_allocated;
};

/* Becomes a consumer of the stream, which owns it. */
struct timeline *timeline_new(struct stream *stream);

/* A new array of at most `most` struct timeline_point, which cover the window so far without gaps.
 * It may be taken between any two batches, and is empty before the window. */
GArray *timeline_points(struct timeline *timeline, unsigned most);

/* Whether the points' mapped bytes are all that there were. */
bool timeline_knows_mapped(const struct timeline *timeline);

/* Once the stream has finished: takes back, changed, the points that TIMELINE_CAPACITY gave. */
void timeline_set_points(struct timeline *timeline, const GArray *points);
