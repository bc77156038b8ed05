/* The parts of a snapshot. Each writes its keys into the open object. */
#pragma once

#include "reader/base/json.h"
#include "reader/dashboard/dashboard.h"

struct snapshot {
    struct json json;
    struct dashboard *dashboard;
    const struct process_history *process; /* the one that it is narrowed to, or NULL */
    struct stats *stats;                   /* of that, or of the whole */
    struct history *history;               /* likewise */
    struct stats *whole;

    /* The rest is not set for a status alone. */
    unsigned slice_count;
    GPtrArray *codes;         /* those that were referred to */
    GHashTable *code_numbers; /* by code: 1 more than its index there */
};

void snapshot_status(struct snapshot *snapshot);
void snapshot_filters(struct snapshot *snapshot); /* within the status */
void snapshot_processes(struct snapshot *snapshot);
void snapshot_slices(struct snapshot *snapshot);
void snapshot_counters(struct snapshot *snapshot);
void snapshot_profiles(struct snapshot *snapshot);
void snapshot_threads(struct snapshot *snapshot);
void snapshot_latency(struct snapshot *snapshot);
void snapshot_codes(struct snapshot *snapshot); /* after all that refer to one */

/* Within a metric. */
void snapshot_tables(struct snapshot *snapshot, const struct profile *profile);
void snapshot_quantities(struct json *json, const char *key, const struct quantity *quantities);

/* Its index in "codes"; -1 for NULL. */
int snapshot_code_number(struct snapshot *snapshot, const struct code *code);

/* The innermost frames of the folded stack, and its depth. */
void snapshot_frames(struct snapshot *snapshot, uint32_t stack, unsigned most);

/* A traced program's text, spelt as in the terminal: a browser too obeys marks that reorder it. */
void snapshot_text(struct snapshot *snapshot, const char *key, const char *raw);

void snapshot_figure(struct snapshot *snapshot, const char *key, struct figure figure);

/* An array, without the zeros at its end. */
void snapshot_counts(struct snapshot *snapshot, const char *key, const uint64_t *counts,
                     size_t length);

static inline bool snapshot_has_process(const struct snapshot *snapshot, uint32_t process)
{
    return !snapshot->process || snapshot->process->process == process;
}

/* Counted from the trace's start, so that it fits a JavaScript number. */
void snapshot_time(struct snapshot *snapshot, const char *key, uint64_t time_ns);
