#include "reader/dashboard/dashboard.h"

#include "reader/dashboard/snapshot.h"

struct dashboard *dashboard_new(struct stream *stream, struct symbols *symbols,
                                struct analysis_settings settings)
{
    struct dashboard *dashboard = g_new0(struct dashboard, 1);
    settings.keeps_dates = true;
    dashboard->analysis = analysis_new(stream, symbols, &settings);
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        analysis_follow(dashboard->analysis, *metric);
    dashboard->history = history_new(stream);
    dashboard->tree = function_tree_new(analysis_folding(dashboard->analysis));
    dashboard->counters = counter_history_new(stream);
    dashboard->threads = thread_activity_new(stream);
    dashboard->call_times = call_times_new(stream, 1);
    dashboard->span_times = span_times_new(stream);
    dashboard->collector_times = collector_times_new(stream);
    dashboard->latency_history = latency_history_new(stream, dashboard->collector_times);
    return dashboard;
}

void dashboard_free(struct dashboard *dashboard)
{
    collector_times_free(dashboard->collector_times);
    latency_history_free(dashboard->latency_history);
    span_times_free(dashboard->span_times);
    call_times_free(dashboard->call_times);
    thread_activity_free(dashboard->threads);
    counter_history_free(dashboard->counters);
    function_tree_free(dashboard->tree);
    history_free(dashboard->history);
    analysis_free(dashboard->analysis);
    g_free(dashboard);
}

void dashboard_finish(struct dashboard *dashboard)
{
    dashboard->phase = DASHBOARD_FINISHED;
}

static struct snapshot begin_snapshot(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = {
        .json = {.out = out},
        .dashboard = dashboard,
        .stats = stats_new(dashboard->analysis->tally, dashboard->phase != DASHBOARD_READING),
        .codes = g_ptr_array_new(),
        .code_numbers = g_hash_table_new(NULL, NULL),
    };
    json_open(&snapshot.json, NULL, '{');
    snapshot_status(&snapshot);
    return snapshot;
}

static void end_snapshot(struct snapshot *snapshot)
{
    json_close(&snapshot->json, '}');
    g_ptr_array_unref(snapshot->codes);
    g_hash_table_unref(snapshot->code_numbers);
    stats_free(snapshot->stats);
}

void dashboard_write_snapshot(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = begin_snapshot(dashboard, out);
    snapshot.slice_count = history_catch_up(dashboard->history);
    snapshot_slices(&snapshot);
    snapshot_profiles(&snapshot);
    snapshot_threads(&snapshot);
    snapshot_counters(&snapshot);
    snapshot_latency(&snapshot);
    snapshot_codes(&snapshot);
    end_snapshot(&snapshot);
}

void dashboard_write_status(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = begin_snapshot(dashboard, out);
    end_snapshot(&snapshot);
}
