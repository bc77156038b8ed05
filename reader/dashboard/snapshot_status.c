/* What was traced, how it stands, and its totals. */
#include "reader/dashboard/snapshot.h"
#include "reader/views/gaps.h"
#include "reader/views/processes.h"

enum { LONGEST_TITLE = 160 };

static void write_figure(struct json *json, const char *key, struct figure figure)
{
    json_open(json, key, '{');
    json_unsigned_or_null(json, "value", figure.known, figure.value);
    json_bool(json, "estimated", figure.estimated);
    json_close(json, '}');
}

static void write_figures(struct json *json, const struct figures *all)
{
    json_bool(json, "complete", figures_are_complete(all));
    json_bool(json, "sampled", all->gaps & GAP_SAMPLED);
    json_unsigned(json, "threads", all->threads);
    write_figure(json, "heap", all->heap_bytes);
    write_figure(json, "peak", all->peak_bytes);
    write_figure(json, "rss", all->rss_bytes);
    write_figure(json, "peakRss", all->peak_rss_bytes);
    write_figure(json, "liveBytes", all->live_bytes);
    write_figure(json, "liveBlocks", all->live_blocks);
    write_figure(json, "allocations", all->allocations);
    write_figure(json, "frees", all->frees);
    write_figure(json, "allocated", all->bytes_allocated);
}

static const struct process *process_at(const struct stats *stats, unsigned index)
{
    return g_array_index(stats->processes, struct process_stats, index).process;
}

/* The first process, as the last program that it turned into. */
static const struct process *leading_process(const struct stats *stats)
{
    const struct process_stats *first = stats_first_process(stats);
    const struct process *leader = first ? first->process : NULL;
    for (unsigned i = 0; leader && i < stats->processes->len; i++) {
        const struct process *process = process_at(stats, i);
        if (process->origin == ORIGIN_EXEC && process->pid == leader->pid &&
            process->id > leader->id)
            leader = process;
    }
    return leader;
}

static void write_processes(struct json *json, const struct stats *stats)
{
    unsigned running = 0;
    for (unsigned i = 0; i < stats->processes->len; i++)
        running += process_at(stats, i)->end == END_RUNNING;
    json_unsigned(json, "processes", stats->processes->len);
    json_unsigned(json, "running", running);

    const struct process *leader = leading_process(stats);
    if (!leader) {
        json_null(json, "leader");
        return;
    }
    g_autofree char *title = process_label(stats->trace, leader, LONGEST_TITLE);
    struct output *words = output_new_in_memory();
    print_process_end(words, leader);
    g_autofree char *end = output_take_text(words);
    output_free(words);
    json_open(json, "leader", '{');
    json_string(json, "title", title);
    json_signed(json, "pid", leader->pid);
    json_string(json, "end", end);
    json_close(json, '}');
}

static void write_notes(struct snapshot *snapshot)
{
    const GPtrArray *of_source = snapshot->stats->trace->notes;
    g_autoptr(GPtrArray) gaps = describe_gaps(snapshot->stats);
    json_open(&snapshot->json, "notes", '[');
    for (unsigned i = 0; i < gaps->len; i++)
        snapshot_text(snapshot, NULL, gaps->pdata[i]);
    for (unsigned i = 0; i < of_source->len; i++)
        snapshot_text(snapshot, NULL, of_source->pdata[i]);
    json_close(&snapshot->json, ']');
}

void snapshot_status(struct snapshot *snapshot)
{
    static const char *const phases[] = {
        [DASHBOARD_READING] = "reading",
        [DASHBOARD_LIVE] = "live",
        [DASHBOARD_FINISHED] = "finished",
    };
    struct json *json = &snapshot->json;
    const struct stats *stats = snapshot->stats;
    json_open(json, "status", '{');
    json_string(json, "phase", phases[snapshot->dashboard->phase]);
    snapshot_time(snapshot, "now", stats->times.to_ns);
    json_bool(json, "filtered",
              filter_thins_calls(stats->filter) || stats->filter->selects_times ||
                  stats->filter->settings.processes);
    write_processes(json, stats);
    write_figures(json, &stats->all);
    write_notes(snapshot);
    json_close(json, '}');
}
