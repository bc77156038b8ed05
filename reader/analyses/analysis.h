/* The analyses of one stream, which every view and export presents:
 *
 *     analysis_new(); analysis_follow() each metric; feed the stream; analysis_profile().
 *
 * Profiles, stats and timeline points are copies. They can be taken again and again, between the
 * batches of a live stream or after it has finished. Memory grows with the stacks and the live
 * blocks, never with the events. */
#pragma once

#include "reader/analyses/code/folding.h"
#include "reader/analyses/history/dated_sites.h"
#include "reader/analyses/profile.h"
#include "reader/analyses/stats.h"
#include "reader/analyses/suppressions.h"
#include "reader/analyses/timeline.h"

struct analysis_settings {
    struct fold_settings folding;
    struct folding *learnt_folding; /* if not NULL, it is used as it is, with its codes */
    GPtrArray *suppressions;        /* their patterns; or NULL */
    /* Metrics that take a moment describe the stream's present. A finished stream holds nothing,
     * so take them before stream_finish(). */
    bool at_present;
    bool keeps_dates; /* so that profiles have `dates`, where their metric gives any */
};

struct analysis {
    struct stream *stream;
    const struct trace *trace;
    struct symbols *symbols;
    struct analysis_settings settings;
    struct tally *tally;              /* for stats_new() */
    struct site_totals *totals;       /* of the heap */
    struct site_totals *single_calls; /* see analysis_count_single_calls() */
    struct timeline *timeline;
    struct codes *codes;
    struct suppressor *suppressor; /* NULL without suppressions */

    struct live_scope live;     /* for a metric that is being collected */
    const struct process *only; /* the one that `totals` are of, or NULL for all */
    struct folding *folding;    /* use analysis_folding() */
    GHashTable *states;         /* by metric */
    GHashTable *dates;          /* struct dated_sites, by metric */
};

/* Call before the first event. `settings` may be NULL; what it points to must outlast the stream,
 * which owns the result. */
struct analysis *analysis_new(struct stream *stream, struct symbols *symbols,
                              const struct analysis_settings *settings);

/* Call before the first event, for each metric that may be asked for. Repeats do no harm. */
void analysis_follow(struct analysis *analysis, const struct metric *metric);

/* Never NULL: its `certainty` says what it is worth. The caller frees it. */
struct profile *analysis_profile(struct analysis *analysis, const struct metric *metric);

/* The same for one process, from stats_of_process() and its own totals by stack. The metric must
 * need nothing else. */
struct profile *analysis_profile_of_process(const struct analysis *analysis,
                                            const struct metric *metric, const struct stats *stats,
                                            struct site_totals *totals);

/* For a metric's `start`: where to add each amount with its time too. NULL unless `keeps_dates`. */
struct dated_sites *analysis_start_dates(struct analysis *analysis, const struct metric *metric);

/* For a metric's `start`: keeps `single_calls`, which are `totals` without any ledger's. */
void analysis_count_single_calls(struct analysis *analysis);

/* The folding, having learnt the wrappers in the events so far. */
struct folding *analysis_folding(struct analysis *analysis);
