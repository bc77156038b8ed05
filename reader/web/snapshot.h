/* The parts of a snapshot. Each writes its keys into the open object. */
#pragma once

#include "reader/base/json.h"
#include "reader/web/dashboard.h"

struct snapshot {
    struct json json;
    struct dashboard *dashboard;
    struct stats *stats;
    unsigned slice_count;
};

void snapshot_status(struct snapshot *snapshot);
void snapshot_slices(struct snapshot *snapshot);
void snapshot_counters(struct snapshot *snapshot);
void snapshot_profiles(struct snapshot *snapshot);
void snapshot_lanes(struct snapshot *snapshot);

/* A traced program's text, spelt as in the terminal: a browser too obeys marks that reorder it. */
void snapshot_text(struct snapshot *snapshot, const char *key, const char *raw);

/* Counted from the trace's start, so that it fits a JavaScript number. */
void snapshot_time(struct snapshot *snapshot, const char *key, uint64_t time_ns);

/* An array with seven numbers for each cell. */
void snapshot_activity(struct snapshot *snapshot, const struct activity *activity);
