#include "reader/views/stats_json.h"

#include "reader/base/containers.h"
#include "reader/views/block_stories.h"
#include "reader/views/gaps.h"
#include "reader/views/named_heaps.h"
#include "reader/views/processes.h"
#include "reader/views/site_json.h"

/* Names each figure that is an estimate, with its error. */
static void write_errors(struct json *json, const struct figures *figures)
{
    if (figures->gaps & GAP_SAMPLED)
        json_unsigned(json, "sample_bytes", figures->sample_interval);
    json_open(json, "errors", '{');
    if (figures->peak_bytes.estimated)
        json_unsigned(json, "peak_bytes", figures->peak_bytes.error);
    if (figures->peak_rss_bytes.estimated)
        json_unsigned(json, "peak_rss_bytes", figures->peak_rss_bytes.error);
    if (figures->live_bytes.estimated) {
        json_unsigned(json, "live_blocks", figures->live_blocks.error);
        json_unsigned(json, "live_bytes", figures->live_bytes.error);
    }
    json_close(json, '}');
}

static void write_scan(struct json *json, const struct scan_survey *scan)
{
    bool known = scan_survey_is_whole(scan);
    g_autofree char *note = scan_survey_caveat(scan);
    json_unsigned_or_null(json, "unreachable_blocks", known, scan->unreachable.blocks);
    json_unsigned_or_null(json, "unreachable_bytes", known, scan->unreachable.bytes);
    json_unsigned_or_null(json, "unjoined_threads", known, scan->unjoined_threads);
    json_string(json, "scan_note", note);
}

static void write_figures(struct json *json, const struct figures *figures)
{
    json_bool(json, "complete", figures_are_complete(figures));
    json_bool(json, "sampled", figures->gaps & GAP_SAMPLED);
    json_bool(json, "ledger", figures->heap.has_ledger);
    json_unsigned_or_null(json, "events_since_ns", figures->calls_since_ns,
                          figures->calls_since_ns);
    json_unsigned(json, "events", figures->events);
    json_unsigned_or_null(json, "lost_events", !figures->uncounted_loss, figures->lost_events);
    json_figure(json, "allocations", figures->allocations);
    json_figure(json, "frees", figures->frees);
    json_figure(json, "bytes_allocated", figures->bytes_allocated);
    json_figure(json, "peak_bytes", figures->peak_bytes);
    json_figure(json, "peak_time_ns", figures->peak_time_ns);
    json_figure(json, "peak_mapped_bytes", figures->peak_mapped_bytes);
    json_figure(json, "peak_rss_bytes", figures->peak_rss_bytes);
    json_figure(json, "live_blocks", figures->live_blocks);
    json_figure(json, "live_bytes", figures->live_bytes);
    write_scan(json, &figures->scan);
    json_figure(json, "unmatched_frees", figures->unmatched_frees);
    json_figure(json, "inherited_frees", figures->inherited_frees);
    json_unsigned(json, "threads", figures->threads);
    if (figures->gaps & GAP_SAMPLED || figures->peak_bytes.estimated ||
        figures->peak_rss_bytes.estimated)
        write_errors(json, figures);
}

static void write_sizes(struct json *json, const struct figures *figures)
{
    if (!figures->allocations.known) {
        json_null(json, "sizes");
        return;
    }
    json_open(json, "sizes", '[');
    for (unsigned i = 0; i < SIZE_CLASS_COUNT; i++) {
        if (!figures->size_classes[i])
            continue;
        json_open(json, NULL, '{');
        json_unsigned(json, "min_size", i ? (UINT64_C(1) << (i - 1)) + 1 : 0);
        json_unsigned_or_null(json, "max_size", i + 1 < SIZE_CLASS_COUNT, UINT64_C(1) << i);
        json_unsigned(json, "allocations", figures->size_classes[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_process(struct json *json, const struct process_stats *entry)
{
    const struct process *process = entry->process;
    json_open(json, NULL, '{');
    json_signed(json, "pid", process->pid);
    json_process_start(json, process);
    json_process_end(json, process);
    json_unsigned(json, "start_time_ns", process->start_ns);
    json_unsigned_or_null(json, "end_time_ns", process->end != END_RUNNING && process->end_ns,
                          process->end_ns);
    write_figures(json, &entry->figures);
    write_sizes(json, &entry->figures);
    json_close(json, '}');
}

void print_stats_json(struct output *out, const struct stats *stats,
                      const struct bad_frees *bad_frees)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_bad_frees(&json, stats->trace, stats->filter->symbols, bad_frees);
    write_figures(&json, &stats->all);
    json_string(&json, "live_of", live_of_name(stats->live.of));
    json_unsigned_or_null(&json, "start_time_ns", stats->times.start_ns, stats->times.start_ns);
    write_sizes(&json, &stats->all);
    json_named_heaps(&json, stats);

    json_notes(&json, describe_gaps(stats));

    json_open(&json, "processes", '[');
    FOR_EACH (const struct process_stats, entry, stats->processes)
        write_process(&json, entry);
    json_close(&json, ']');
    json_close(&json, '}');
    json_end_line(&json);
}

void print_stats_tick_json(struct output *out, const struct stats *stats)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_unsigned(&json, "time_ns", stats->times.to_ns);
    write_figures(&json, &stats->all);
    json_figure(&json, "heap_bytes", stats->all.heap_bytes);
    json_figure(&json, "mapped_bytes", stats->all.mapped_bytes);
    json_figure(&json, "rss_bytes", stats->all.rss_bytes);
    json_close(&json, '}');
    json_end_line(&json);
}
