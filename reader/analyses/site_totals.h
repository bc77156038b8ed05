/* Totals for each distinct stack. */
#pragma once

#include "reader/stream/stream.h"

struct amount {
    uint64_t bytes, blocks;
};

/* For mappings, "the heap" is all of them, and a "block" is an unbroken range. */
enum site_memory { SITES_OF_HEAP, SITES_OF_MAPPINGS };

enum site_measure {
    SITE_ALLOCATED, /* within the window */
    SITE_AT_PEAK,   /* when the whole heap first reached its peak; these add up to that */
    SITE_LIVE,      /* held now, or left over at the end */
};

struct site {
    uint32_t stack;
    struct amount amount;
};

/* Becomes a consumer of the stream, so it must last until that has finished. */
struct site_totals *site_totals_new(struct stream *stream, enum site_memory memory);
void site_totals_free(struct site_totals *totals);

/* A new array of struct site: those that have any blocks by this measure, in no order. */
GArray *site_totals_list(const struct site_totals *totals, enum site_measure measure);
