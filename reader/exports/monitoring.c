#include "reader/exports/monitoring.h"

#include "reader/base/containers.h"

#define DEFINE_FIGURE(name)                                      \
    static struct figure name(const struct process_stats *entry) \
    {                                                            \
        return entry->figures.name;                              \
    }

DEFINE_FIGURE(allocations)
DEFINE_FIGURE(frees)
DEFINE_FIGURE(bytes_allocated)
DEFINE_FIGURE(live_bytes)
DEFINE_FIGURE(live_blocks)
DEFINE_FIGURE(peak_bytes)
DEFINE_FIGURE(peak_mapped_bytes)
DEFINE_FIGURE(peak_rss_bytes)

static struct figure exactly(uint64_t value)
{
    return (struct figure){.known = true, .value = value};
}

static struct figure running(const struct process_stats *entry)
{
    return exactly(entry->process->end == END_RUNNING);
}

static struct figure complete(const struct process_stats *entry)
{
    return exactly(figures_are_complete(&entry->figures));
}

static struct figure lost_events(const struct process_stats *entry)
{
    const struct figures *figures = &entry->figures;
    return (struct figure){.known = !figures->uncounted_loss, .value = figures->lost_events};
}

static struct figure threads(const struct process_stats *entry)
{
    return exactly(entry->figures.threads);
}

static struct figure rss_bytes(const struct process_stats *entry)
{
    struct figure rss = entry->figures.rss_bytes;
    rss.known &= rss.value && entry->process->end == END_RUNNING;
    return rss;
}

const struct series all_series[] = {
    {"libtrace_allocations_total", "libtrace.allocations", "{allocation}", SERIES_COUNTER,
     "Blocks allocated.", allocations},
    {"libtrace_frees_total", "libtrace.frees", "{free}", SERIES_COUNTER, "Blocks freed.", frees},
    {"libtrace_allocated_bytes_total", "libtrace.allocated", "By", SERIES_COUNTER,
     "Bytes asked for.", bytes_allocated},
    {"libtrace_live_bytes", "libtrace.live", "By", SERIES_GAUGE,
     "Bytes on the heap now, or when the process ended.", live_bytes},
    {"libtrace_live_blocks", "libtrace.live_blocks", "{block}", SERIES_GAUGE,
     "Blocks on the heap now, or when the process ended.", live_blocks},
    {"libtrace_peak_bytes", "libtrace.peak", "By", SERIES_GAUGE,
     "The most bytes that the heap has held.", peak_bytes},
    {"libtrace_peak_mapped_bytes", "libtrace.peak_mapped", "By", SERIES_GAUGE,
     "The most anonymous memory that the program itself has had mapped.", peak_mapped_bytes},
    {"libtrace_rss_bytes", "libtrace.rss", "By", SERIES_GAUGE,
     "Resident memory, when last measured.", rss_bytes},
    {"libtrace_peak_rss_bytes", "libtrace.peak_rss", "By", SERIES_GAUGE,
     "The most resident memory.", peak_rss_bytes},
    {"libtrace_threads_total", "libtrace.threads", "{thread}", SERIES_COUNTER,
     "Threads that have run.", threads},
    {"libtrace_lost_events_total", "libtrace.lost_events", "{event}", SERIES_COUNTER,
     "Events that were overwritten before they were read.", lost_events},
    {"libtrace_complete", "libtrace.complete", "", SERIES_GAUGE,
     "1 if no event was lost, damaged or missed in a pause.", complete},
    {"libtrace_running", "libtrace.running", "", SERIES_GAUGE, "1 until the process ends.",
     running},
    {0},
};

static struct figure processes(const struct process_stats *entry)
{
    return exactly(process_count(entry->process));
}

static struct figure killed_processes(const struct process_stats *entry)
{
    return exactly(process_killed_count(entry->process));
}

const struct series program_series[] = {
    {"libtrace_processes_total", NULL, NULL, SERIES_COUNTER, "Processes that have run.", processes},
    {"libtrace_killed_processes_total", NULL, NULL, SERIES_COUNTER,
     "Processes that a signal is known to have ended.", killed_processes},
    {0},
};

const struct series size_series = {
    .prometheus_name = "libtrace_allocation_size_bytes",
    .otlp_name = "libtrace.allocation_size",
    .otlp_unit = "By",
    .meaning = "The sizes asked for.",
};

bool size_histogram_add(struct size_histogram *histogram, const struct figures *figures)
{
    histogram->sum += figures->bytes_allocated.value;
    for (int class = 0; class < SIZE_CLASS_COUNT; class ++) {
        int bucket = CLAMP(class - FIRST_SIZE_BOUND, 0, SIZE_BUCKETS - 1);
        histogram->buckets[bucket] += figures->size_classes[class];
        histogram->count += figures->size_classes[class];
    }
    return figures->allocations.known && figures->bytes_allocated.known;
}

static int earlier_first(const void *left, const void *right)
{
    return larger_first((*(const struct process *const *)right)->start_ns,
                        (*(const struct process *const *)left)->start_ns);
}

unsigned *number_images(const struct trace *trace)
{
    g_autoptr(GPtrArray) by_start = g_ptr_array_new();
    g_ptr_array_extend(by_start, trace->processes, NULL, NULL);
    g_ptr_array_sort(by_start, earlier_first);
    unsigned *numbers = g_new(unsigned, by_start->len);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    FOR_EACH_POINTER (const struct process, process, by_start) {
        void *pid = GINT_TO_POINTER(process->pid);
        numbers[process->id] = GPOINTER_TO_UINT(g_hash_table_lookup(counts, pid));
        g_hash_table_insert(counts, pid, GUINT_TO_POINTER(numbers[process->id] + 1));
    }
    return numbers;
}

bool stats_has_running_process(const struct stats *stats)
{
    FOR_EACH (const struct process_stats, entry, stats->processes)
        if (entry->process->end == END_RUNNING)
            return true;
    return false;
}

bool process_lasted_until(const struct process *process, uint64_t time_ns)
{
    return process->end == END_RUNNING || process->end_ns >= time_ns;
}

static uint64_t now_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

bool report_is_due(const struct export_job *job, uint64_t *due_ns)
{
    if (!*due_ns)
        *due_ns = now_ns();
    if (!job->live || stream_times(job->stream).to_ns < *due_ns)
        return false;
    *due_ns = now_ns() + job->settings->interval_ns;
    return true;
}
