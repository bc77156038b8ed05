/* What was traced, how it stands, and its totals. */
#include <inttypes.h>
#include <math.h>

#include "reader/base/containers.h"
#include "reader/dashboard/snapshot.h"
#include "reader/views/gaps.h"
#include "reader/views/processes.h"
#include "reader/views/rss_parts.h"
#include "reader/views/run_end.h"

enum { LONGEST_TITLE = 160 };

static void write_figures(struct snapshot *snapshot, const struct figures *all)
{
    struct json *json = &snapshot->json;
    json_bool(json, "complete", figures_of_heap_are_complete(all));
    json_bool(json, "sampled", all->gaps & GAP_SAMPLED);
    json_unsigned(json, "threads", all->threads);
    snapshot_figure(snapshot, "heap", all->heap_bytes);
    snapshot_figure(snapshot, "peak", all->peak_bytes);
    snapshot_figure(snapshot, "rss", all->rss_bytes);
    snapshot_figure(snapshot, "peakRss", all->peak_rss_bytes);
    snapshot_figure(snapshot, "peakMapped", all->peak_mapped_bytes);
    json_bool(json, "mostlyMapped", mappings_outweigh_heap(all));
    snapshot_figure(snapshot, "allocations", all->allocations);
    snapshot_figure(snapshot, "frees", all->frees);
    snapshot_figure(snapshot, "allocated", all->bytes_allocated);
    if (all->allocations.known && !(all->gaps & (GAP_PAUSED | GAP_DAMAGED)))
        snapshot_counts(snapshot, "sizes", all->size_classes, SIZE_CLASS_COUNT);
}

/* Each process draws its own samples, so their errors add as independent ones do. */
static void add_figure(struct figure *sum, struct figure part)
{
    sum->known &= part.known;
    sum->estimated |= part.estimated;
    sum->value += part.value;
    sum->error = (uint64_t)ceil(hypot((double)sum->error, (double)part.error));
}

/* What was not freed by the processes that have ended so far, or by the others. Together they could
 * exceed the peak, since no heap held both. Returns how many they are. */
static uint64_t write_holding(struct snapshot *snapshot, const char *key, bool ended)
{
    const struct stats *stats = snapshot->stats;
    struct figure bytes = {.known = true};
    struct figure blocks = {.known = true};
    uint64_t processes = 0;
    unsigned traced = 0;
    FOR_EACH (const struct process_stats, each, stats->processes) {
        if (stream_coverage(snapshot->dashboard->analysis->stream, each->process->id).ended !=
            ended)
            continue;
        processes += process_count(each->process);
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
    snapshot_figure(snapshot, "bytes", bytes);
    snapshot_figure(snapshot, "blocks", blocks);
    json_close(&snapshot->json, '}');
    return processes;
}

/* The first process, as the last program that it turned into. */
static void write_leader(struct snapshot *snapshot)
{
    struct json *json = &snapshot->json;
    const struct stats *stats = snapshot->stats;
    const struct process_stats *first = stats_first_process(stats);
    if (!first) {
        json_null(json, "leader");
        return;
    }
    const struct process *leader =
        snapshot->process ? first->process : trace_last_image(stats->trace, first->process);
    g_autofree char *title = process_label(stats->trace, leader, LONGEST_TITLE);
    json_open(json, "leader", '{');
    json_string(json, "title", title);
    json_signed(json, "pid", leader->pid);
    json_close(json, '}');

    struct output *words = output_new_in_memory();
    if (snapshot->process)
        print_process_end(words, leader);
    else
        print_run_end(words, stats);
    g_autofree char *end = output_take_text(words);
    output_free(words);
    json_string(json, "end", end);
}

/* Where a ledger stands in for single calls: since when there are those too. */
static void write_ledger(struct snapshot *snapshot)
{
    const struct figures *all = &snapshot->stats->all;
    if (!all->heap.has_ledger)
        return;
    bool has_calls = all->calls_since_ns || !(all->gaps & GAP_HEAP_MODE);
    json_open(&snapshot->json, "ledger", '{');
    if (has_calls && !(all->gaps & ~(unsigned)(GAP_LOST | GAP_HEAP_MODE | GAP_UNTRACED)))
        snapshot_time(snapshot, "callsFrom",
                      MAX(all->calls_since_ns, snapshot->history->last_loss_ns));
    json_bool(&snapshot->json, "onlyLostCalls", !(all->gaps & GAP_HEAP_MODE));
    json_close(&snapshot->json, '}');
}

static void write_notes(struct snapshot *snapshot)
{
    const GPtrArray *of_source = snapshot->stats->trace->notes;
    g_autoptr(GPtrArray) gaps = describe_gaps(snapshot->stats);
    json_open(&snapshot->json, "notes", '[');
    if (snapshot->stats->far_rss.processes) {
        g_autofree char *parts = describe_rss_parts(&snapshot->stats->far_rss);
        g_autofree char *note = g_strdup_printf("RSS is far above the heap: %s.", parts);
        snapshot_text(snapshot, NULL, note);
    }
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
    json_string(json, "process",
                snapshot->process ? dashboard_process_key(stats_first_process(stats)->process).text
                                  : NULL);
    snapshot_filters(snapshot);
    write_leader(snapshot);
    uint64_t running = write_holding(snapshot, "held", false);
    json_unsigned(json, "processes", running + write_holding(snapshot, "left", true));
    write_figures(snapshot, &stats->all);
    write_ledger(snapshot);
    if (snapshot->history->last_loss_ns)
        snapshot_time(snapshot, "lostUntil", snapshot->history->last_loss_ns);
    write_notes(snapshot);
    json_close(json, '}');
}
