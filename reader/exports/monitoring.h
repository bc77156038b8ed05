/* What the formats for monitoring systems share: which figures they give, of which processes, and
 * when. */
#pragma once

#include "reader/exports/export.h"

enum series_kind { SERIES_COUNTER, SERIES_GAUGE };

/* One figure, which each process has. */
struct series {
    const char *prometheus_name, *otlp_name;
    const char *otlp_unit;
    enum series_kind kind;
    const char *meaning;
    struct figure (*of)(const struct process_stats *entry);
};

/* Ends with one that has no names. */
extern const struct series all_series[];

/* The same for those that only a program has, summed over its processes. Not for OTLP. */
extern const struct series program_series[];

/* The histogram of sizes. Its bounds are the powers of two of these size classes. */
enum { FIRST_SIZE_BOUND = 3, LAST_SIZE_BOUND = 30 };
enum { SIZE_BUCKETS = LAST_SIZE_BOUND - FIRST_SIZE_BOUND + 2 };
extern const struct series size_series; /* it has no `of` */

struct size_histogram {
    uint64_t buckets[SIZE_BUCKETS]; /* not cumulative; the last has no bound */
    uint64_t count, sum;
};

/* False if the sizes are not known. */
bool size_histogram_add(struct size_histogram *histogram, const struct figures *figures);

static inline uint64_t size_bucket_bound(unsigned bucket)
{
    return UINT64_C(1) << (FIRST_SIZE_BOUND + bucket);
}

/* For each process of the trace, by id: how many earlier ones had its pid, as after an exec. The
 * caller frees it. */
unsigned *number_images(const struct trace *trace);

bool stats_has_running_process(const struct stats *stats);

/* Whether the process runs, or ended no earlier than `time_ns`. */
bool process_lasted_until(const struct process *process, uint64_t time_ns);

/* Whether the stream has reached `*due_ns`, which then moves on by the job's interval. Start with
 * 0: the first time is when the reader has caught up with the present. Never, for a recording. */
bool report_is_due(const struct export_job *job, uint64_t *due_ns);
