/* What was traced, how it stands, and its totals. */
#include <inttypes.h>

#include "reader/dashboard/snapshot.h"
#include "reader/views/gaps.h"
#include "reader/views/processes.h"
#include "reader/views/run_end.h"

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
    write_figure(json, "allocations", all->allocations);
    write_figure(json, "frees", all->frees);
    write_figure(json, "allocated", all->bytes_allocated);
}

static void add_figure(struct figure *sum, struct figure part)
{
    sum->known &= part.known;
    sum->estimated |= part.estimated;
    sum->value += part.value;
}

/* What was not freed by the processes that have ended so far, or by the others. Together they could
 * exceed the peak, since no heap held both. */
static void write_holding(struct snapshot *snapshot, const char *key, bool ended)
{
    const struct stats *stats = snapshot->stats;
    struct figure bytes = {.known = true};
    struct figure blocks = {.known = true};
    unsigned processes = 0;
    unsigned traced = 0;
    for (unsigned i = 0; i < stats->processes->len; i++) {
        const struct process_stats *each =
            &g_array_index(stats->processes, struct process_stats, i);
        if (stream_coverage(snapshot->dashboard->analysis->stream, each->process->id).ended !=
            ended)
            continue;
        processes++;
        if (each->process->untraced)
            continue;
        traced++;
        add_figure(&bytes, each->figures.live_bytes);
        add_figure(&blocks, each->figures.live_blocks);
    }
    if (!traced)
        bytes.known = blocks.known = false;
    json_open(&snapshot->json, key, '{');
    json_unsigned(&snapshot->json, "processes", processes);
    write_figure(&snapshot->json, "bytes", bytes);
    write_figure(&snapshot->json, "blocks", blocks);
    json_close(&snapshot->json, '}');
}

/* The first process, as the last program that it turned into. */
static void write_leader(struct json *json, const struct stats *stats)
{
    const struct process_stats *first = stats_first_process(stats);
    if (!first) {
        json_null(json, "leader");
        return;
    }
    const struct process *leader = trace_last_image(stats->trace, first->process);
    g_autofree char *title = process_label(stats->trace, leader, LONGEST_TITLE);
    json_open(json, "leader", '{');
    json_string(json, "title", title);
    json_signed(json, "pid", leader->pid);
    json_close(json, '}');

    struct output *words = output_new_in_memory();
    print_run_end(words, stats);
    g_autofree char *end = output_take_text(words);
    output_free(words);
    json_string(json, "end", end);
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
    g_autofree char *run = g_strdup_printf("%" PRIx64, stats->times.start_ns);
    json_string(json, "run", run);
    json_string(json, "phase", phases[snapshot->dashboard->phase]);
    snapshot_time(snapshot, "now", stats->times.to_ns);
    json_bool(json, "filtered",
              filter_thins_calls(stats->filter) || stats->filter->selects_times ||
                  stats->filter->settings.processes);
    json_unsigned(json, "processes", stats->processes->len);
    write_leader(json, stats);
    write_holding(snapshot, "held", false);
    write_holding(snapshot, "left", true);
    write_figures(json, &stats->all);
    write_notes(snapshot);
    json_close(json, '}');
}
