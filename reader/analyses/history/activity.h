/* What one stack or thread did in each slice of time in which it did anything. */
#pragma once

#include <glib.h>

#include "reader/analyses/amount.h"

struct activity_cell {
    uint32_t slice;
    uint32_t rises; /* its slice's count of them when `since_peak` was last brought up to date */
    struct amount allocated;
    struct amount alive;      /* allocated in this slice, and not freed since */
    struct amount change;     /* of what is held; a fall wraps around */
    struct amount since_peak; /* the part of `change` that came after the slice's peak */
};

/* All zeros is an empty one. */
struct activity {
    struct activity_cell *cells; /* in the order of time */
    uint32_t count, capacity;
};

void activity_clear(struct activity *activity);
struct activity activity_copy(const struct activity *activity);

/* The slow half of activity_at(). */
struct activity_cell *activity_find_or_insert(struct activity *activity, uint32_t slice);

/* Adds a cell of zeros if the slice has none. This may move the others. */
static inline struct activity_cell *activity_at(struct activity *activity, uint32_t slice)
{
    if (G_LIKELY(activity->count && activity->cells[activity->count - 1].slice == slice))
        return &activity->cells[activity->count - 1];
    return activity_find_or_insert(activity, slice);
}

/* Slice by slice. The cells of `part` must be up to date: see history_catch_up(). */
void activity_add(struct activity *sum, const struct activity *part, bool with_alive);

/* Follows a doubling of the slices' width. */
void activity_merge_pairs(struct activity *activity);
