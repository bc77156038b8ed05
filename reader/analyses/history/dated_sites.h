/* A metric's amounts by stack and by slice of time, so that it can be narrowed to any run of slices
 * afterwards. Its memory grows with the stacks, never with the events. */
#pragma once

#include "reader/analyses/amount.h"
#include "reader/stream/stream.h"

/* It counts in a range that has both its first and its last slice. */
struct dated_amount {
    uint32_t key; /* here, a stack */
    uint16_t first, last;
    struct amount amount;
};

struct dated_sites *dated_sites_new(struct owner *owner, const struct stream *stream);

/* What began before the window is in no range, and is left out. */
void dated_sites_add(struct dated_sites *sites, uint32_t stack, struct amount amount,
                     uint64_t first_ns, uint64_t last_ns);

/* The same for a moment. It does nothing if `sites` is NULL. */
static inline void dated_sites_add_at(struct dated_sites *sites, uint32_t stack,
                                      struct amount amount, uint64_t time_ns)
{
    if (sites)
        dated_sites_add(sites, stack, amount, time_ns, time_ns);
}

/* Appends its struct dated_amount, in the slices of the stream's present. */
void dated_sites_list(struct dated_sites *sites, GArray *amounts);

/* Sorts an array of struct dated_amount, and sums those that differ only in their amount. */
void dated_amounts_merge(GArray *amounts);
