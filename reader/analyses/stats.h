/* The figures of `stats`: each is exact, or is marked as an estimate or as unknown. */
#pragma once

#include "reader/analyses/live_scope.h"
#include "reader/analyses/tally.h"

struct figure {
    bool known;
    uint64_t value; /* if unknown, what the delivered events add up to */
    bool estimated;
    uint64_t error; /* of an estimate: see estimate_error() */
};

struct figures {
    unsigned gaps;                             /* enum gap */
    struct trust heap;                         /* its gaps are those that no ledger fills */
    uint64_t calls_since_ns, mappings_lost_ns; /* see struct coverage */
    uint64_t events, lost_events, threads;
    bool uncounted_loss;  /* OCaml's events are missing too, and `lost_events` leaves them out */
    bool filter_in_doubt; /* see filter_doubt() */
    uint64_t sample_interval; /* the longest mean gap behind an estimate; 0 if not sampled */
    uint32_t least_sample;    /* the size of the smallest; 0 if there is none */
    struct figure allocations, frees, bytes_allocated;
    struct figure peak_bytes, peak_time_ns, peak_mapped_bytes, peak_rss_bytes;
    struct figure live_blocks, live_bytes; /* held by each process now, or at its end */
    struct scan_survey scan;               /* its figures hold only if scan_survey_is_whole() */
    struct figure unmatched_frees, inherited_frees;
    struct figure heap_bytes, mapped_bytes, rss_bytes; /* now: what has ended holds nothing */
    uint64_t size_classes[SIZE_CLASS_COUNT];           /* they add up to allocations.value */
};

struct process_stats {
    const struct process *process;
    struct figures figures;
};

struct thread_stats {
    const struct thread *thread;
    uint64_t allocations, bytes_allocated; /* among the delivered events */
};

struct heap_stats {
    const struct process *process;
    const char *name;
    bool known; /* none of its events can be missing */
    uint64_t allocations, frees, bytes_allocated, peak_bytes, live_blocks, live_bytes;
};

struct stats {
    const struct trace *trace;
    const struct filter *filter;
    struct stream_times times;
    struct figures all;
    struct rss_parts far_rss; /* a measurement at which RSS was far above the heap, if any */
    struct live_scope live;   /* whose blocks its live figures are */
    GArray *processes;        /* struct process_stats: the selected ones, most memory first */
    GArray *threads; /* struct thread_stats: the selected ones, most bytes allocated first */
    GArray *heaps;   /* struct heap_stats: highest peak first; none if filters thin the calls */
};

/* The figures as they stand. Processes keep totals of their own, which stand in for missing events
 * if they are `totals_current`: at the stream's end, or when it has caught up with a live source.
 */
struct stats *stats_new(const struct tally *tally, bool totals_current);

/* The same figures, of one process alone. NULL if it is not among them. */
struct stats *stats_of_process(const struct stats *whole, uint32_t process);
void stats_free(struct stats *stats);

/* No event was lost, damaged, missed in a pause, never traced or left out by a filter in doubt. */
bool figures_are_complete(const struct figures *figures);

/* The same, but for the events in whose place there is a ledger. */
bool figures_of_heap_are_complete(const struct figures *figures);

/* Less memory than this is not worth a remark. */
enum { NOTABLE_BYTES = 1 << 20 };

bool mappings_outweigh_heap(const struct figures *figures);

/* The first of the selected processes to start, or NULL if there is none. */
const struct process_stats *stats_first_process(const struct stats *stats);

/* The paths of its processes' libraries that have allocators of their own. The caller frees it. */
GPtrArray *stats_libraries_with_heaps(const struct stats *stats);
