#include "reader/exports/prometheus.h"

#include <inttypes.h>

#include "reader/base/units.h"
#include "reader/exports/monitoring.h"

#define ENDED_PROCESSES_STAY_NS (300 * SECOND_NS)

struct labelled_process {
    const struct process_stats *entry;
    char *labels;
};

static char *labels_of(const struct process *process, unsigned image)
{
    g_autofree char *command = g_utf8_make_valid(process->command, -1);
    GString *labels = g_string_new(command);
    g_string_replace(labels, "\\", "\\\\", 0);
    g_string_replace(labels, "\"", "\\\"", 0);
    g_string_replace(labels, "\n", "\\n", 0);
    g_string_prepend(labels, "command=\"");
    g_string_append_printf(labels, "\",pid=\"%" PRId32 "\",image=\"%u\"", process->pid, image);
    return g_string_free(labels, false);
}

static void clear_labels(void *process)
{
    g_free(((struct labelled_process *)process)->labels);
}

static GArray *label_processes(const struct stats *stats, uint64_t since_ns)
{
    g_autofree unsigned *images = number_images(stats->trace);
    GArray *processes = g_array_new(false, false, sizeof(struct labelled_process));
    g_array_set_clear_func(processes, clear_labels);
    for (unsigned i = 0; i < stats->processes->len; i++) {
        const struct process_stats *entry =
            &g_array_index(stats->processes, struct process_stats, i);
        if (!process_lasted_until(entry->process, since_ns))
            continue;
        struct labelled_process process = {entry,
                                           labels_of(entry->process, images[entry->process->id])};
        g_array_append_val(processes, process);
    }
    return processes;
}

static void print_heading(struct output *out, const struct series *series, const char *type)
{
    output_printf(out, "# HELP %s %s\n", series->prometheus_name, series->meaning);
    output_printf(out, "# TYPE %s %s\n", series->prometheus_name, type);
}

static void print_series(struct output *out, const struct series *series, const GArray *processes)
{
    print_heading(out, series, series->kind == SERIES_COUNTER ? "counter" : "gauge");
    for (unsigned i = 0; i < processes->len; i++) {
        struct labelled_process process = g_array_index(processes, struct labelled_process, i);
        struct figure figure = series->of(process.entry);
        if (figure.known)
            output_printf(out, "%s{%s%s} %" PRIu64 "\n", series->prometheus_name, process.labels,
                          figure.estimated ? ",estimated=\"true\"" : "", figure.value);
    }
}

static void print_sizes(struct output *out, struct labelled_process process)
{
    struct size_histogram sizes;
    if (!size_histogram_of(&process.entry->figures, &sizes))
        return;
    const char *name = size_series.prometheus_name;
    uint64_t so_far = 0;
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS - 1; bucket++) {
        so_far += sizes.buckets[bucket];
        output_printf(out, "%s_bucket{%s,le=\"%" PRIu64 "\"} %" PRIu64 "\n", name, process.labels,
                      size_bucket_bound(bucket), so_far);
    }
    output_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, process.labels,
                  sizes.count);
    output_printf(out, "%s_sum{%s} %" PRIu64 "\n", name, process.labels, sizes.sum);
    output_printf(out, "%s_count{%s} %" PRIu64 "\n", name, process.labels, sizes.count);
}

void print_prometheus(struct output *out, const struct stats *stats, bool at_present)
{
    uint64_t now_ns = stats->times.to_ns;
    uint64_t since_ns = at_present ? now_ns - MIN(now_ns, ENDED_PROCESSES_STAY_NS) : 0;
    g_autoptr(GArray) processes = label_processes(stats, since_ns);
    for (const struct series *series = all_series; series->prometheus_name; series++)
        print_series(out, series, processes);
    print_heading(out, &size_series, "histogram");
    for (unsigned i = 0; i < processes->len; i++)
        print_sizes(out, g_array_index(processes, struct labelled_process, i));
}

static void print_figures(const struct export_job *job, bool at_present)
{
    struct stats *stats = stats_new(job->tally, true);
    print_prometheus(job->out, stats, at_present);
    stats_free(stats);
}

/* A pipe cannot take back what it was given, so it gets one set of figures unless it follows. */
static bool write_prometheus(struct export_job *job, GError **error)
{
    bool repeats = job->live && (job->settings->follow || job->out != standard_output());
    for (uint64_t due_ns = 0; export_advance(job);) {
        if (!repeats || !report_is_due(job, &due_ns))
            continue;
        print_figures(job, true);
        if (!export_publish(job, error))
            return false;
    }
    print_figures(job, repeats);
    return true;
}

const struct export_format prometheus_format = {
    .name = "prometheus",
    .summary = "Each process's totals, heap and sizes",
    .extensions = {".prom"},
    .options = EXPORT_TAKES_FOLLOW | EXPORT_TAKES_INTERVAL,
    .write = write_prometheus,
};
