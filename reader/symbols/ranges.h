/* Finds, by binary search, which of many address ranges holds an address. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value;
    uint64_t reach; /* the largest `end` up to here, which bounds the search where ranges overlap */
};

/* An array of struct range. Add all of them, then sort once. */
GArray *ranges_new(void);
void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value);
void ranges_sort(GArray *ranges);

/* Of the ranges that hold `address`, the one that starts last, and of those the one added last.
 * NULL if there is none. */
const struct range *ranges_find(const GArray *ranges, uint64_t address);

/* The one that ranges_find() would give if `found` and all that it gave before were not there. */
const struct range *ranges_find_next(const GArray *ranges, uint64_t address,
                                     const struct range *found);
