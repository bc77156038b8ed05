/* A metric is one file that defines a `struct metric`, and one row in metric.c. It describes its
 * own numbers, so every view and export can show it. */
#pragma once

#include <glib.h>

#include "reader/analyses/amount.h"

struct analysis;
struct profile;

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_NS, UNIT_ID, UNIT_TEXT };

/* A list of quantities ends with one that has no key. */
struct quantity {
    const char *key;     /* in JSON */
    const char *heading; /* of its column, in a table */
    enum unit unit;
    bool is_maximum; /* merged sites take the largest value, and not the sum */
};

enum { MOST_DETAILS = 16, MOST_FACTS = 6 };

/* What a trace must have for the metric to be answered. */
enum metric_needs {
    NEEDS_CALLS,      /* any: if some are missing, the answer is a lower bound */
    NEEDS_EVERY_CALL, /* in the window, since it relates each to its neighbours */
    NEEDS_SURVIVORS,  /* the blocks that are still live, or a fair sample of them */
    NEEDS_HEAP,       /* every block since the start, or a fair sample of them */
    NEEDS_WHOLE_HEAP, /* a sample will not do */
    NEEDS_SCAN,       /* of each process, for its `inspection` */
    NEEDS_RSS_SPLIT,
};

/* What it can say where single calls are missing, and a ledger stands in for them. */
enum metric_scope {
    SCOPE_NONE,
    SCOPE_KEPT_CALLS, /* a lower bound, from the period whose calls were kept */
    SCOPE_WHOLE_RUN,  /* everything, since it is a consumer of the heap */
};

struct metric {
    const char *name;    /* after --by */
    const char *title;   /* as in "Heap at the peak" */
    const char *summary; /* one short line, for lists of metrics */
    const char *noun;    /* what a site's `blocks` counts, in the singular */
    enum amount_order order;
    enum metric_needs needs;
    enum metric_scope scope;
    unsigned inspection; /* enum inspection_goal: what it asks of a process that is running */
    bool takes_moment;   /* --at applies */
    bool shows_timeline; /* it is best read beside one */

    const struct quantity *details; /* the numbers that each site has beside its amount; or NULL */
    const struct quantity *facts;   /* those of the whole profile; or NULL */
    const char *table_key;          /* a table beside the sites, such as of threads; or NULL */
    const char *table_title;
    bool leads_with_table;
    const struct quantity *columns;

    /* Optional. Adds consumers to the analysis's stream, and returns their state, which that owns.
     */
    void *(*start)(struct analysis *analysis);

    /* Adds the sites as they stand, in any order. Called any number of times, between batches or
     * after the stream has finished. */
    void (*collect)(void *state, struct analysis *analysis, struct profile *profile);

    /* Optional. What orders sites before their amounts do. */
    uint64_t (*rank)(const uint64_t *details);

    /* Optional. A site's details in words, which the caller frees. */
    char *(*describe)(struct amount amount, const uint64_t *details);
};

extern const struct metric peak_metric, leaks_metric, unreachable_metric, holders_metric,
    allocations_metric, bytes_metric, temporary_metric, lifetime_metric, growth_metric,
    realloc_metric, cross_thread_metric, rss_metric, pinned_metric, mapped_metric, span_metric;

/* In the order of --help; ends with NULL. */
extern const struct metric *const all_metrics[];

/* 0 for NULL. */
size_t quantity_count(const struct quantity *quantities);

/* For sorting sites or sums of them, the first to show first. */
int metric_compare(const struct metric *metric, struct site a, struct site b);

/* Merges one site's details into those of others. */
void details_add(const struct metric *metric, uint64_t *sum, const uint64_t *part);
