#include "reader/dashboard/dashboard.h"

#include <inttypes.h>

#include "reader/dashboard/snapshot.h"

struct dashboard *dashboard_new(struct stream *stream, struct symbols *symbols,
                                struct analysis_settings settings, const struct pruning *pruning)
{
    struct owner *owner = stream_owner(stream);
    struct dashboard *dashboard = owned_new(owner, struct dashboard);
    dashboard->pruning = pruning;
    settings.learnt_folding = pruning ? pruning->folding : NULL;
    settings.keeps_dates = true;
    dashboard->processes = process_histories_new(stream);
    dashboard->analysis = analysis_new(stream, symbols, &settings);
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        analysis_follow(dashboard->analysis, *metric);
    dashboard->history = history_new(stream);
    process_histories_set_whole(dashboard->processes, dashboard->history,
                                dashboard->analysis->totals);
    dashboard->outliner = own(owner, outliner_new(analysis_folding(dashboard->analysis), pruning),
                              (GDestroyNotify)outliner_free);
    dashboard->counters = counter_history_new(stream);
    dashboard->threads = thread_activity_new(stream);
    dashboard->call_times = call_times_new(stream, 1);
    dashboard->span_times = span_times_new(stream);
    dashboard->collector_times = collector_times_new(stream);
    dashboard->latency_history = latency_history_new(stream, dashboard->collector_times);
    return dashboard;
}

static struct stats *whole_stats(const struct dashboard *dashboard)
{
    return stats_new(dashboard->analysis->tally, dashboard->phase != DASHBOARD_READING);
}

static void write_all(struct snapshot *snapshot)
{
    snapshot->codes = g_ptr_array_new();
    snapshot->code_numbers = g_hash_table_new(NULL, NULL);
    snapshot->slice_count = history_catch_up(snapshot->history);
    json_open(&snapshot->json, NULL, '{');
    snapshot_status(snapshot);
    snapshot_processes(snapshot);
    snapshot_slices(snapshot);
    snapshot_profiles(snapshot);
    snapshot_threads(snapshot);
    snapshot_counters(snapshot);
    snapshot_latency(snapshot);
    snapshot_codes(snapshot);
    json_close(&snapshot->json, '}');
    g_ptr_array_unref(snapshot->codes);
    g_hash_table_unref(snapshot->code_numbers);
}

static struct snapshot snapshot_of_whole(struct dashboard *dashboard, struct output *out)
{
    struct stats *stats = whole_stats(dashboard);
    return (struct snapshot){.json = {.out = out},
                             .dashboard = dashboard,
                             .stats = stats,
                             .whole = stats,
                             .history = dashboard->history};
}

void dashboard_write_snapshot(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = snapshot_of_whole(dashboard, out);
    write_all(&snapshot);
    stats_free(snapshot.whole);
}

struct short_text dashboard_process_key(const struct process *process)
{
    struct short_text key;
    g_snprintf(key.text, sizeof key.text, "%" PRId32 "-%" PRIx64, process->pid, process->start_ns);
    return key;
}

static const struct process_history *history_with_key(const struct dashboard *dashboard,
                                                      const char *key)
{
    const struct trace *trace = dashboard->analysis->trace;
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        const struct process_history *own = process_histories_find(dashboard->processes, id);
        if (own && g_str_equal(dashboard_process_key(trace_process(trace, id)).text, key))
            return own;
    }
    return NULL;
}

bool dashboard_write_process(struct dashboard *dashboard, const char *key, struct output *out)
{
    const struct process_history *own = history_with_key(dashboard, key);
    if (!own)
        return false;
    /* Only the whole's history has the threads, and its slices must be as wide as the process's. */
    history_catch_up(dashboard->history);
    struct snapshot snapshot = snapshot_of_whole(dashboard, out);
    snapshot.process = own;
    snapshot.history = own->history;
    snapshot.stats = stats_of_process(snapshot.whole, own->process);
    bool is_selected = snapshot.stats != NULL;
    if (is_selected) {
        write_all(&snapshot);
        stats_free(snapshot.stats);
    }
    stats_free(snapshot.whole);
    return is_selected;
}

void dashboard_write_status(struct dashboard *dashboard, struct output *out)
{
    struct snapshot snapshot = snapshot_of_whole(dashboard, out);
    json_open(&snapshot.json, NULL, '{');
    snapshot_status(&snapshot);
    json_close(&snapshot.json, '}');
    stats_free(snapshot.whole);
}
