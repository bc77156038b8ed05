/* The totals of each process's arenas and pools, which are no part of malloc's. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/event.h"
#include "reader/model/trace.h"
#include "reader/stream/gauge.h"
#include "reader/stream/merge.h"

struct named_heap {
    uint32_t process, name;
    uint64_t allocations, frees, bytes_allocated;
    struct gauge bytes;
    GHashTable *sizes; /* of its live blocks, by address */
};

struct named_heaps {
    GPtrArray *all; /* struct named_heap, in the order of their first events */
    GHashTable *index;
};

void named_heaps_init(struct owner *owner, struct named_heaps *heaps);

/* For an event that is event_is_of_named_heap(). */
void named_heaps_count(struct named_heaps *heaps, const struct event *event);

/* Drops those of the merged processes. */
void named_heaps_follow_merge(struct named_heaps *heaps, const struct merge *merge);
