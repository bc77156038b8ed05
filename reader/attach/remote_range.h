/* Addresses in another process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct remote_range {
    uint64_t start, end;
};

static inline bool remote_range_contains(struct remote_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* An array of those. */
GArray *remote_ranges_new(void);
void remote_ranges_add(GArray *ranges, uint64_t start, uint64_t size);
bool remote_ranges_contain(const GArray *ranges, uint64_t address);
