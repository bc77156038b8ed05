/* One metric's answer at one moment: a copy, which stays as it is while the stream goes on. */
#pragma once

#include "reader/analyses/metrics/metric.h"
#include "reader/analyses/site_table.h"
#include "reader/model/rss_parts.h"
#include "reader/stream/trust.h"

struct site_list {
    GArray *sites; /* struct site, largest first */
    struct amount total;
};

union cell {
    uint64_t number;
    const char *text; /* UNIT_TEXT: raw, and lasts as long as the analysis */
};

#define UNKNOWN_FACT UINT64_MAX

struct profile {
    const struct metric *metric;
    enum certainty certainty; /* if unknown, the absence of sites, facts and rows means nothing */
    uint64_t sample_interval; /* of an estimate; else 0 */
    uint32_t *least_sizes;    /* of an estimate, by stack: see estimate_error(); else NULL */
    uint64_t margin;          /* see struct trust's `peak_margin` */
    const char *caveat;       /* a sentence on what the trace could not support, or NULL */
    char *headline;           /* the answer in a sentence or two of raw text; NULL if unknown */

    struct site_list main;
    struct site_list runtime, suppressed; /* leaks that are not the program's fault */
    struct site_list
        unjoined;         /* threads that were never collected, and the bytes of their stacks */
    struct rss_parts rss; /* only of rss_metric, whose sites are two of these parts */
    uint64_t facts[MOST_FACTS]; /* by the metric's `facts` */
    GArray *cells;              /* union cell: the metric's `columns`, row after row */
    GArray *dates; /* struct dated_amount: when the amounts of `main` came about; may be empty */

    GPtrArray *details; /* owns the sites' details, and a caveat that was put together */
};

void profile_free(struct profile *profile);

static inline uint32_t profile_least_size(const struct profile *profile, uint32_t stack)
{
    return profile->least_sizes ? profile->least_sizes[stack] : 0;
}

/* How far a sum of its sites may be from the truth, given the least of their sizes. It is zero
 * unless the profile is an estimate. */
struct amount profile_error(const struct profile *profile, struct amount sum, uint32_t least_size);

/* Fails, with the reason, if the answer is unknown. */
bool profile_check_known(const struct profile *profile, GError **error);

/* For metrics. */

struct profile *profile_new(const struct metric *metric);

/* Copies `details`, which is NULL if the metric has none. */
void profile_add(struct profile *profile, uint32_t stack, struct amount amount,
                 const uint64_t *details);

/* Adds every record: a struct amount, which the metric's details follow if it has any. */
void profile_add_table(struct profile *profile, const struct site_table *table);

/* For a site of another list. Returns the profile's copy. */
const uint64_t *profile_keep_details(struct profile *profile, const uint64_t *details);
void site_list_add(struct site_list *list, struct site site);

/* Adds every struct site of the array, and frees that. */
void profile_take_sites(struct profile *profile, GArray *sites);

void profile_add_row(struct profile *profile, const union cell *cells);
G_GNUC_PRINTF(2, 3) void profile_set_headline(struct profile *profile, const char *format, ...);

/* "1.50 KiB in 3 blocks", with the metric's noun. */
struct amount_text {
    char text[96];
};
struct amount_text format_amount(const struct metric *metric, struct amount amount);

void profile_sort(struct profile *profile);
