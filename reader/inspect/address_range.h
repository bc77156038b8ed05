/* Addresses in another process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uint64_t start, end;
};

static inline bool address_range_contains(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* An array of those. */
GArray *address_ranges_new(void);
void address_ranges_add(GArray *ranges, uint64_t start, uint64_t size);
bool address_ranges_contain(const GArray *ranges, uint64_t address);

/* For an array of any structs that begin with such a start and end, are in order and do not
 * overlap: the one that holds `address`, or NULL. */
const void *address_ranges_search(const GArray *sorted, uint64_t address);
