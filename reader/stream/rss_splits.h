/* Puts together the measurements of resident memory from their events, and keeps the two that
 * matter: the latest, and the largest. */
#pragma once

#include "reader/model/rss_parts.h"
#include "reader/stream/filter.h"
#include "reader/stream/mappings.h"

/* Of one process. A stack may have several. */
struct rss_site {
    uint32_t stack;
    bool is_mapping;
    uint64_t blocks, reserved_bytes, resident_bytes;
};

struct rss_split {
    uint64_t number;
    struct rss_parts parts;
    GArray *sites; /* struct rss_site; NULL without processes */
};

/* Starts zeroed. */
struct rss_splits {
    struct rss_split latest, largest_before;
};

void rss_splits_clear(struct rss_splits *splits);

/* Takes an event with the trait OF_RSS_SPLIT. `mappings` are its process's at that moment. */
void rss_splits_take(struct rss_splits *splits, const struct event *event,
                     const struct mappings *mappings);

/* Whether the filters select the site. Its blocks are of about one size, and go by their mean. */
static inline bool rss_site_is_selected(const struct rss_site *site, struct filter *filter)
{
    if (site->is_mapping || !filter->selects_blocks) /* only selected mappings are listed */
        return true;
    return site->blocks && site->stack != NO_STACK &&
           filter_takes_block(filter, site->reserved_bytes / site->blocks, site->stack);
}

/* The one that users mean: the latest while processes run, and otherwise the largest. */
const struct rss_split *rss_splits_foremost(const struct rss_splits *splits);
