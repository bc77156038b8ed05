#include "reader/exports/prometheus.h"

#include <inttypes.h>

#include "reader/base/containers.h"
#include "reader/exports/monitoring.h"
#include "reader/exports/prometheus_subjects.h"

#define PREFIX "libtrace_"

static void print_heading(struct output *out, const char *name, const char *meaning,
                          const char *type)
{
    output_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, meaning, name, type);
}

/* A process that was never traced adds nothing to a program's figure, as in `stats`. */
static struct figure figure_of(const struct subject *subject, const struct series *series)
{
    struct figure sum = {0};
    FOR_EACH_POINTER (const struct process_stats, entry, subject->members) {
        struct figure part = series->of(entry);
        if (!part.known && !entry->process->untraced)
            return part;
        sum.known |= part.known;
        sum.estimated |= part.estimated;
        sum.value += part.value;
    }
    return sum;
}

static void print_series(struct output *out, const char *name, const struct series *series,
                         const GPtrArray *subjects)
{
    print_heading(out, name, series->meaning, series->kind == SERIES_COUNTER ? "counter" : "gauge");
    FOR_EACH_POINTER (const struct subject, subject, subjects) {
        struct figure figure = figure_of(subject, series);
        if (figure.known)
            output_printf(out, "%s{%s%s} %" PRIu64 "\n", name, subject->labels,
                          figure.estimated ? ",estimated=\"true\"" : "", figure.value);
    }
}

static bool sizes_of(const struct subject *subject, struct size_histogram *sizes)
{
    bool known = false;
    FOR_EACH_POINTER (const struct process_stats, entry, subject->members) {
        if (entry->process->untraced)
            continue;
        known = size_histogram_add(sizes, &entry->figures);
        if (!known)
            break;
    }
    return known;
}

static void print_sizes(struct output *out, const struct subject *subject)
{
    struct size_histogram sizes = {0};
    if (!sizes_of(subject, &sizes))
        return;
    const char *name = size_series.prometheus_name;
    const char *labels = subject->labels;
    uint64_t so_far = 0;
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS - 1; bucket++) {
        so_far += sizes.buckets[bucket];
        output_printf(out, "%s_bucket{%s,le=\"%" PRIu64 "\"} %" PRIu64 "\n", name, labels,
                      size_bucket_bound(bucket), so_far);
    }
    output_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, sizes.count);
    output_printf(out, "%s_sum{%s} %" PRIu64 "\n", name, labels, sizes.sum);
    output_printf(out, "%s_count{%s} %" PRIu64 "\n", name, labels, sizes.count);
}

static const struct process *first_process_of(const struct subject *subject)
{
    return ((const struct process_stats *)subject->members->pdata[0])->process;
}

/* The start of a line, which `printed` owns; or NULL if two names that differ gave the same. */
static const char *new_user_series(GHashTable *printed, const char *metric, const char *labels,
                                   const struct name *name)
{
    g_autofree char *label = prometheus_label("name", name->text);
    char *series = g_strdup_printf("%s{%s,%s}", metric, labels, label);
    return g_hash_table_add(printed, series) ? series : NULL;
}

static void print_user_values(struct output *out, const struct counter_values *counters,
                              const GPtrArray *processes, GHashTable *printed)
{
    static const char metric[] = PREFIX "user_value";
    print_heading(out, metric, "The value of one of the program's own counters.", "gauge");
    g_autofree const char **labels = g_new0(const char *, counters->trace->processes->len);
    for (unsigned i = 0; i < processes->len; i++)
        labels[first_process_of(processes->pdata[i])->id] =
            ((const struct subject *)processes->pdata[i])->labels;
    g_autoptr(GList) values = g_hash_table_get_values(counters->values);
    for (const GList *link = values; link; link = link->next) {
        const struct counter_value *counter = link->data;
        if (!labels[counter->process] || !counter_value_is_known(counters, counter))
            continue;
        const char *series = new_user_series(printed, metric, labels[counter->process],
                                             trace_name(counters->trace, counter->name));
        if (series)
            output_printf(out, "%s %" PRId64 "\n", series, counter->value);
    }
}

static void print_user_sums(struct output *out, const struct counter_values *counters,
                            const GPtrArray *programs, GHashTable *printed)
{
    static const char metric[] = PREFIX "user_added_total";
    print_heading(out, metric, "All that was added to a counter that only rises.", "counter");
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < programs->len; i++)
        g_hash_table_insert(labels, (void *)first_process_of(programs->pdata[i])->command,
                            ((const struct subject *)programs->pdata[i])->labels);
    g_autoptr(GList) sums = g_hash_table_get_keys(counters->sums);
    for (const GList *link = sums; link; link = link->next) {
        const struct counter_sum *sum = link->data;
        const char *program = g_hash_table_lookup(labels, sum->command);
        if (!program || !sum->only_rises)
            continue;
        const char *series =
            new_user_series(printed, metric, program, trace_name(counters->trace, sum->name));
        if (series)
            output_printf(out, "%s %" PRIu64 "\n", series, sum->added);
    }
}

/* Had totals a series for each process and one for those that have ended, rate() would count a
 * worker's calls again as they passed from the one to the other. */
void print_prometheus(struct output *out, const struct stats *stats,
                      const struct counter_values *counters, bool repeats)
{
    bool at_present = repeats || stats_has_running_process(stats);
    struct subjects subjects = subjects_of(stats, at_present);
    const GPtrArray *totals = at_present ? subjects.programs : subjects.processes;
    for (const struct series *series = all_series; series->prometheus_name; series++) {
        const char *name = series->prometheus_name;
        bool is_total = series->kind == SERIES_COUNTER;
        print_series(out, name, series, is_total ? totals : subjects.processes);
        if (is_total && at_present) {
            g_autofree char *own = g_strconcat(PREFIX "process_", name + strlen(PREFIX), NULL);
            print_series(out, own, series, subjects.processes);
        }
    }
    for (const struct series *series = program_series; series->prometheus_name; series++)
        print_series(out, series->prometheus_name, series, subjects.programs);
    print_heading(out, size_series.prometheus_name, size_series.meaning, "histogram");
    for (unsigned i = 0; i < totals->len; i++)
        print_sizes(out, totals->pdata[i]);

    g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    print_user_values(out, counters, subjects.processes, printed);
    print_user_sums(out, counters, subjects.programs, printed);
    subjects_clear(&subjects);
}

static void print_figures(const struct export_job *job, const struct counter_values *counters,
                          bool repeats)
{
    struct stats *stats = stats_new(job->tally, true);
    print_prometheus(job->out, stats, counters, repeats);
    stats_free(stats);
}

/* A pipe cannot take back what it was given, so it gets one set of figures unless it follows. */
static bool write_prometheus(struct export_job *job, GError **error)
{
    bool repeats = job->live && (job->settings->follow || job->out != standard_output());
    struct counter_values *counters = counter_values_new(job->stream);
    bool written = true;
    for (uint64_t due_ns = 0; written && export_advance(job);) {
        if (!repeats)
            continue;
        stream_merge_old_processes(job->stream);
        stream_merge_old_threads(job->stream);
        if (report_is_due(job, &due_ns)) {
            print_figures(job, counters, true);
            written = export_publish(job, error);
        }
    }
    if (written)
        print_figures(job, counters, repeats);
    return written;
}

const struct export_format prometheus_format = {
    .name = "prometheus",
    .summary = "Totals, heap, sizes and the program's counters",
    .extensions = {".prom"},
    .options = EXPORT_TAKES_FOLLOW | EXPORT_TAKES_INTERVAL,
    .write = write_prometheus,
};
