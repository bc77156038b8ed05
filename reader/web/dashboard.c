#include "reader/web/dashboard.h"

#include "reader/views/latency.h"
#include "reader/web/snapshot.h"

enum { SLOWEST_CALLS = 10 };

struct dashboard *dashboard_new(struct stream *stream, struct symbols *symbols)
{
    struct dashboard *dashboard = g_new0(struct dashboard, 1);
    dashboard->analysis = analysis_new(stream, symbols, NULL);
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        analysis_follow(dashboard->analysis, *metric);
    dashboard->history = history_new(stream);
    dashboard->tree = function_tree_new(analysis_folding(dashboard->analysis));
    dashboard->counters = counter_history_new(stream);
    dashboard->lanes = thread_lanes_new(stream);
    dashboard->call_times = call_times_new(stream, SLOWEST_CALLS);
    dashboard->span_times = span_times_new(stream);
    dashboard->collector_times = collector_times_new(stream);
    return dashboard;
}

void dashboard_free(struct dashboard *dashboard)
{
    collector_times_free(dashboard->collector_times);
    span_times_free(dashboard->span_times);
    call_times_free(dashboard->call_times);
    thread_lanes_free(dashboard->lanes);
    counter_history_free(dashboard->counters);
    function_tree_free(dashboard->tree);
    history_free(dashboard->history);
    analysis_free(dashboard->analysis);
    g_free(dashboard);
}

void dashboard_finish(struct dashboard *dashboard)
{
    thread_lanes_finish(dashboard->lanes);
    span_times_finish(dashboard->span_times);
    dashboard->phase = DASHBOARD_FINISHED;
}

static struct snapshot begin_snapshot(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = {
        .json = {.out = out},
        .dashboard = dashboard,
        .stats = stats_new(dashboard->analysis->tally, dashboard->phase != DASHBOARD_READING),
        .slice_count = history_catch_up(dashboard->history),
    };
    json_open(&snapshot.json, NULL, '{');
    snapshot_status(&snapshot);
    return snapshot;
}

static void end_snapshot(struct snapshot *snapshot)
{
    json_close(&snapshot->json, '}');
    stats_free(snapshot->stats);
}

static void write_latency(struct snapshot *snapshot)
{
    const struct dashboard *dashboard = snapshot->dashboard;
    struct latency *latency = latency_new(dashboard->analysis->tally, dashboard->call_times,
                                          dashboard->span_times, dashboard->collector_times);
    json_open(&snapshot->json, "latency", '{');
    json_latency(&snapshot->json, latency, dashboard->analysis->symbols);
    json_close(&snapshot->json, '}');
    latency_free(latency);
}

void dashboard_write_snapshot(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = begin_snapshot(dashboard, out);
    snapshot_slices(&snapshot);
    snapshot_profiles(&snapshot);
    snapshot_lanes(&snapshot);
    snapshot_counters(&snapshot);
    write_latency(&snapshot);
    end_snapshot(&snapshot);
}

void dashboard_write_status(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = begin_snapshot(dashboard, out);
    end_snapshot(&snapshot);
}
