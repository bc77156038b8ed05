/* The analyses behind the page, and their results as the JSON that page/snapshot.d.ts describes. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/analyses/history/counter_history.h"
#include "reader/analyses/history/latency_history.h"
#include "reader/analyses/history/outline.h"
#include "reader/analyses/history/process_histories.h"
#include "reader/analyses/history/thread_activity.h"
#include "reader/analyses/latency/latency.h"
#include "reader/base/output.h"
#include "reader/base/units.h"

/* What the page shows of a look at each process's exit. */
enum { DASHBOARD_INSPECTION = INSPECT_UNREACHABLE | INSPECT_HOLDERS | INSPECT_RSS };

enum dashboard_phase {
    DASHBOARD_READING, /* a recording, or the past of a live source */
    DASHBOARD_LIVE,    /* it has caught up */
    DASHBOARD_FINISHED,
};

struct dashboard {
    enum dashboard_phase phase;    /* its user keeps this up to date */
    const struct pruning *pruning; /* or NULL */
    struct analysis *analysis;
    struct history *history;
    struct process_histories *processes;
    struct outliner *outliner;
    struct counter_history *counters;
    struct thread_activity *threads;
    struct call_times *call_times;
    struct span_times *span_times;
    struct collector_times *collector_times;
    struct latency_history *latency_history;
};

/* Call before the first event. The stream owns it. `pruning` is what made the trace's stacks, or
 * NULL. */
struct dashboard *dashboard_new(struct stream *stream, struct symbols *symbols,
                                struct analysis_settings settings, const struct pruning *pruning);

/* Everything that the page shows. Between any two batches; it takes longer with more stacks. */
void dashboard_write_snapshot(struct dashboard *dashboard, struct output *out);

/* What the page calls a process. Unlike its id or its pid, this is never given to another. */
struct short_text dashboard_process_key(const struct process *process);

/* The snapshot of one process by itself. False, with nothing written, if there is none. */
bool dashboard_write_process(struct dashboard *dashboard, const char *key, struct output *out);

/* Only the snapshot's "status", which is always quick. */
void dashboard_write_status(struct dashboard *dashboard, struct output *out);
