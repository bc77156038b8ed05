#include "reader/analyses/stats.h"

#include "reader/model/estimate.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/order.h"

static struct figure figure(bool known, uint64_t value)
{
    return (struct figure){.known = known, .value = value};
}

static void set_calls_from_events(struct figures *figures, const struct process_tally *tally,
                                  bool known, struct coverage coverage, const struct filter *filter)
{
    /* A free passes a filter on blocks only if its allocation was seen. */
    bool frees_known = known && !(filter->selects_blocks && coverage.misses_history &&
                                  (!figures->heap.has_ledger || filter->selects_times));
    figures->allocations = figure(known, tally->allocations);
    figures->bytes_allocated = figure(known, tally->bytes_allocated);
    figures->frees = figure(frees_known, tally->frees);
    memcpy(figures->size_classes, tally->size_classes, sizeof figures->size_classes);
}

/* Damage can take the last totals with it, and then the events that are intact say more. */
static void set_calls_from_totals(struct figures *figures, const struct process_totals *totals)
{
    if (totals->allocations >= figures->allocations.value)
        memcpy(figures->size_classes, totals->size_classes, sizeof figures->size_classes);
    figures->allocations = figure(true, MAX(totals->allocations, figures->allocations.value));
    figures->frees = figure(true, MAX(totals->frees, figures->frees.value));
    figures->bytes_allocated =
        figure(true, MAX(totals->bytes_allocated, figures->bytes_allocated.value));
}

static void set_memory(struct figures *figures, struct memory_gauges memory, bool was_traced,
                       uint64_t start_ns)
{
    bool peak_known = was_traced && figures->heap.history == ANSWER_EXACT;
    bool mapped_known =
        was_traced &&
        !(figures->gaps & ~(unsigned)(GAP_HEAP_MODE | GAP_UNTRACED | GAP_ABSENT | GAP_NOT_KEPT));
    figures->peak_bytes = figure(peak_known, memory.heap.peak);
    figures->peak_time_ns = figure(peak_known, MAX(memory.heap.peak_time_ns, start_ns));
    figures->peak_mapped_bytes = figure(mapped_known, memory.mapped.peak);
    figures->heap_bytes = figure(figures->live_bytes.known, memory.heap.level);
    figures->mapped_bytes = figure(mapped_known, memory.mapped.level);
    figures->rss_bytes = figure(memory.rss.peak != 0, memory.rss.level);
}

static void mark_as_estimate(struct figure *figure, bool known, uint64_t error)
{
    *figure = (struct figure){known, figure->value, known, known ? error : 0};
}

/* Nothing is known of the sizes behind a figure, so this is the error for small blocks. */
static void mark_bytes_as_estimate(struct figure *bytes, bool known, uint64_t interval)
{
    mark_as_estimate(bytes, known, estimate_largest_error(bytes->value, interval));
}

static void mark_estimates(struct figures *figures)
{
    uint64_t interval = figures->sample_interval;
    bool is_sampled = figures->heap.gaps & GAP_SAMPLED;
    bool peak_known = figures->heap.history == ANSWER_ESTIMATED;
    if (is_sampled || peak_known) {
        mark_bytes_as_estimate(&figures->peak_bytes, peak_known, interval);
        figures->peak_bytes.error += peak_known ? figures->heap.peak_margin : 0;
        mark_as_estimate(&figures->peak_time_ns, peak_known, 0);
    }
    if (!is_sampled || figures->heap.survivors == ANSWER_EXACT)
        return;
    bool live_known = figures->heap.survivors == ANSWER_ESTIMATED && !figures->heap.is_of_history;
    struct amount live = {figures->live_bytes.value, figures->live_blocks.value};
    mark_as_estimate(&figures->live_blocks, live_known,
                     estimate_error(live, figures->least_sample, interval).blocks);
    mark_bytes_as_estimate(&figures->live_bytes, live_known, interval);
    mark_bytes_as_estimate(&figures->heap_bytes, live_known, interval);
}

static void raise_peak_rss(struct figures *figures, uint64_t bytes)
{
    if (bytes > figures->peak_rss_bytes.value)
        figures->peak_rss_bytes = figure(true, bytes);
}

static struct figures figures_of_process(const struct tally *all, const struct process *process,
                                         uint64_t threads_seen, bool totals_current)
{
    const struct process_tally *tally =
        &g_array_index(all->processes, struct process_tally, process->id);
    const struct filter *filter = stream_filter(all->stream);
    struct coverage coverage = stream_coverage(all->stream, process->id);
    struct trust trust = stream_process_heap_trust(all->stream, process->id);
    unsigned gaps = trust.gaps | stream_process_trust(all->stream, process->id).gaps;
    struct memory_gauges memory = stream_process_memory(all->stream, process->id);
    bool live_known = trust.survivors == ANSWER_EXACT;
    bool frees_matched =
        live_known && !(trust.has_ledger && (filter->selects_times || process->joined));
    struct figures figures = {
        .gaps = gaps,
        .heap = trust,
        .calls_since_ns = coverage.calls_since_ns,
        .mappings_lost_ns = coverage.mappings_lost_ns,
        .events = tally->events,
        .lost_events = coverage.lost_events,
        .uncounted_loss = coverage.uncounted_loss,
        .filter_in_doubt = filter_doubt(filter) != NULL,
        .threads = threads_seen,
        .least_sample = tally->least_sample,
        .live_blocks = figure(live_known, tally->blocks + tally->left_over.blocks),
        .live_bytes = figure(live_known, memory.heap.level + tally->left_over.bytes),
        .scan = scans_survey_process(&all->scans, process->id),
        .unmatched_frees = figure(frees_matched, tally->unmatched_frees),
        .inherited_frees = figure(frees_matched, tally->inherited_frees),
    };
    set_calls_from_events(&figures, tally, trust.calls == ANSWER_EXACT, coverage, filter);
    set_memory(&figures, memory, !(gaps & GAP_UNTRACED),
               MAX(process->start_ns, stream_times(all->stream).from_ns));
    raise_peak_rss(&figures, memory.rss.peak);
    figures.rss_bytes.known &= memory.rss.level || coverage.ended;
    if (trust.gaps & GAP_SAMPLED)
        figures.sample_interval = (uint64_t)process->sample_bytes
                                  << (MAX(tally->sample_level, 1) - 1);
    mark_estimates(&figures);

    if (coverage.ended && filter->settings.from.base == MOMENT_UNSET)
        raise_peak_rss(&figures, process->totals.peak_rss_bytes);
    if (!(totals_current || coverage.ended) || filter->selects_times)
        return figures;
    raise_peak_rss(&figures, process->totals.peak_rss_bytes);
    if (!filter->settings.threads)
        figures.threads = MAX(threads_seen, process->totals.threads);
    if (trust.gaps && !process->untraced && !filter_thins_calls(filter))
        set_calls_from_totals(&figures, &process->totals);
    return figures;
}

/* Returns, by process, how many threads it listed or found in a sum. */
static uint64_t *list_threads(struct stats *stats, const struct tally *tally)
{
    uint64_t *counts = g_new0(uint64_t, stats->trace->processes->len);
    for (uint32_t id = 0; id < tally->threads->len; id++) {
        const struct thread_tally *counted =
            &g_array_index(tally->threads, struct thread_tally, id);
        const struct thread *thread = trace_thread(stats->trace, id);
        counts[thread->process] += counted->summed;
        if (!tally_counts_thread(tally, id) ||
            !stream_coverage(tally->stream, thread->process).selected)
            continue;
        struct thread_stats entry = {thread, counted->allocations, counted->bytes_allocated};
        g_array_append_val(stats->threads, entry);
        counts[thread->process]++;
    }
    return counts;
}

static GArray *list_heaps(const struct tally *tally)
{
    const struct trace *trace = stream_trace(tally->stream);
    GArray *list = g_array_new(false, false, sizeof(struct heap_stats));
    bool thinned = filter_thins_calls(stream_filter(tally->stream));
    for (unsigned i = 0; !thinned && i < tally->heaps.all->len; i++) {
        const struct named_heap *heap = g_ptr_array_index(tally->heaps.all, i);
        const struct process *process = trace_process(trace, heap->process);
        unsigned gaps = stream_process_trust(tally->stream, process->id).gaps;
        struct heap_stats entry = {
            .process = process,
            .name = trace_name(trace, heap->name)->text,
            .known = !(gaps & (GAP_LOST | GAP_DAMAGED | GAP_PAUSED)),
            .allocations = heap->allocations,
            .frees = heap->frees,
            .bytes_allocated = heap->bytes_allocated,
            .peak_bytes = heap->bytes.peak,
            .live_blocks = g_hash_table_size(heap->sizes),
            .live_bytes = heap->bytes.level,
        };
        g_array_append_val(list, entry);
    }
    array_sort_descending(list, offsetof(struct heap_stats, peak_bytes));
    return list;
}

static void add_figure(struct figure *sum, struct figure part, bool first)
{
    *sum = figure((first || sum->known) && part.known, sum->value + part.value);
}

static void add_traced_process(struct figures *sum, const struct figures *part, bool first)
{
    add_figure(&sum->allocations, part->allocations, first);
    add_figure(&sum->frees, part->frees, first);
    add_figure(&sum->bytes_allocated, part->bytes_allocated, first);
    add_figure(&sum->unmatched_frees, part->unmatched_frees, first);
    add_figure(&sum->inherited_frees, part->inherited_frees, first);
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        sum->size_classes[i] += part->size_classes[i];
}

static struct live_scope choose_live_scope(const struct stats *stats, const struct stream *stream)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct live_candidate));
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        struct live_candidate candidate = {entry->process,
                                           stream_coverage(stream, entry->process->id).ended,
                                           entry->figures.peak_bytes.value};
        g_array_append_val(candidates, candidate);
    }
    return live_scope_choose(stats->trace, candidates);
}

/* What is wrong with the processes outside the scope has no bearing here. */
static void add_up_live(struct stats *stats, const struct stream *stream)
{
    struct figures *all = &stats->all;
    enum certainty worst = ANSWER_EXACT;
    unsigned counted = 0;
    stats->live = choose_live_scope(stats, stream);
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        if (entry->figures.gaps & GAP_UNTRACED ||
            !live_scope_counts(&stats->live, stats->trace, entry->process,
                               stream_coverage(stream, entry->process->id).ended))
            continue;
        add_figure(&all->live_blocks, entry->figures.live_blocks, counted == 0);
        add_figure(&all->live_bytes, entry->figures.live_bytes, counted++ == 0);
        worst = MAX(worst, entry->figures.heap.survivors);
    }
    if (stats->live.of != LIVE_OF_ALL)
        all->heap.survivors = counted ? worst : ANSWER_UNKNOWN;
}

/* It comes with the largest of the processes' own. */
static void join_peaks_of_rss(struct figures *all, const struct stream *stream)
{
    uint64_t margin = stream_peak_rss_margin(stream, all->peak_rss_bytes.value);
    raise_peak_rss(all, stream_memory(stream).rss.peak);
    if (margin)
        mark_as_estimate(&all->peak_rss_bytes, true, margin);
}

/* The sums are of the processes that were traced, and are unknown if none was. */
static void add_up(struct stats *stats, const struct tally *tally)
{
    struct figures *all = &stats->all;
    unsigned traced = 0;
    bool lacks_rss = false;
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        const struct figures *part = &entry->figures;
        all->events += part->events;
        all->lost_events += part->lost_events;
        all->uncounted_loss |= part->uncounted_loss;
        all->filter_in_doubt |= part->filter_in_doubt;
        all->threads += part->threads;
        all->calls_since_ns = MAX(all->calls_since_ns, part->calls_since_ns);
        all->mappings_lost_ns = MAX(all->mappings_lost_ns, part->mappings_lost_ns);
        all->sample_interval = MAX(all->sample_interval, part->sample_interval);
        all->least_sample = lesser_size(all->least_sample, part->least_sample);
        raise_peak_rss(all, part->peak_rss_bytes.value);
        lacks_rss |= !part->rss_bytes.known && part->peak_rss_bytes.known;
        if (!(part->gaps & GAP_UNTRACED))
            add_traced_process(all, part, traced++ == 0);
    }
    add_up_live(stats, tally->stream);
    if (!stats->filter->settings.threads && stats->processes->len)
        join_peaks_of_rss(all, tally->stream);
    set_memory(all, stream_memory(tally->stream), traced || !all->gaps, stats->times.from_ns);
    all->rss_bytes.known &= all->rss_bytes.value || !lacks_rss;
    mark_estimates(all);
}

/* Memory counts once, whether it shows as heap and mappings or as resident pages. */
static uint64_t memory_of(const struct process_stats *entry)
{
    const struct figures *figures = &entry->figures;
    return MAX(figures->peak_bytes.value + figures->peak_mapped_bytes.value,
               figures->peak_rss_bytes.value);
}

static int compare_processes(const void *left, const void *right)
{
    return larger_first(memory_of(left), memory_of(right));
}

static struct rss_parts find_far_rss(const struct rss_splits *splits)
{
    const struct rss_parts *parts = &rss_splits_foremost(splits)->parts;
    if (!rss_parts_are_far_above_heap(parts))
        parts = &splits->latest.parts;
    return rss_parts_are_far_above_heap(parts) ? *parts : (struct rss_parts){0};
}

struct stats *stats_new(const struct tally *tally, bool totals_current)
{
    struct stats *stats = g_new(struct stats, 1);
    *stats = (struct stats){
        .trace = stream_trace(tally->stream),
        .filter = stream_filter(tally->stream),
        .times = stream_times(tally->stream),
        .processes = g_array_new(false, false, sizeof(struct process_stats)),
        .threads = g_array_new(false, false, sizeof(struct thread_stats)),
        .heaps = list_heaps(tally),
    };
    g_autofree uint64_t *thread_counts = list_threads(stats, tally);
    for (uint32_t id = 0; id < tally->processes->len; id++) {
        if (!stream_coverage(tally->stream, id).selected)
            continue;
        const struct process *process = trace_process(stats->trace, id);
        struct process_stats entry = {
            process, figures_of_process(tally, process, thread_counts[id], totals_current)};
        /* A gap may hide the very thread that is wanted. */
        if (!stats->filter->settings.threads || thread_counts[id] || entry.figures.gaps)
            g_array_append_val(stats->processes, entry);
    }

    stats->all.heap = stream_heap_trust(tally->stream);
    stats->all.gaps = stats->all.heap.gaps | stream_trust(tally->stream).gaps;
    /* Where only the filters leave nothing, nothing is the exact answer. */
    if (!stats->processes->len && !stats->all.gaps) {
        struct figure zero = figure(true, 0);
        struct figures *all = &stats->all;
        all->allocations = all->frees = all->bytes_allocated = zero;
        all->live_blocks = all->live_bytes = all->unmatched_frees = all->inherited_frees = zero;
    }
    add_up(stats, tally);
    stats->far_rss = find_far_rss(stream_rss_splits(tally->stream));
    stats->all.scan = scans_survey(&tally->scans, INSPECT_UNREACHABLE);
    g_array_sort(stats->processes, compare_processes);
    array_sort_descending(stats->threads, offsetof(struct thread_stats, bytes_allocated));
    return stats;
}

struct stats *stats_of_process(const struct stats *whole, uint32_t process)
{
    const struct process_stats *entry = NULL;
    FOR_EACH (const struct process_stats, each, whole->processes)
        if (each->process->id == process)
            entry = each;
    if (!entry)
        return NULL;
    struct stats *stats = g_new(struct stats, 1);
    *stats = (struct stats){
        .trace = whole->trace,
        .filter = whole->filter,
        .times = whole->times,
        .all = entry->figures,
        .processes = g_array_append_vals(g_array_new(false, false, sizeof *entry), entry, 1),
        .threads = g_array_new(false, false, sizeof(struct thread_stats)),
        .heaps = g_array_new(false, false, sizeof(struct heap_stats)),
    };
    FOR_EACH (const struct thread_stats, thread, whole->threads)
        if (thread->thread->process == process)
            g_array_append_vals(stats->threads, thread, 1);
    return stats;
}

void stats_free(struct stats *stats)
{
    g_array_unref(stats->processes);
    g_array_unref(stats->threads);
    g_array_unref(stats->heaps);
    g_free(stats);
}

static bool is_complete(const struct figures *figures, unsigned gaps)
{
    return !figures->uncounted_loss && !figures->filter_in_doubt &&
           !figures->heap.lacks_library_heaps &&
           !(gaps & ~(unsigned)(GAPS_SKIPPING_CALLS | GAP_NOT_KEPT));
}

bool figures_are_complete(const struct figures *figures)
{
    return is_complete(figures, figures->gaps);
}

bool figures_of_heap_are_complete(const struct figures *figures)
{
    return is_complete(figures, figures->heap.gaps);
}

bool mappings_outweigh_heap(const struct figures *figures)
{
    struct figure mapped = figures->peak_mapped_bytes;
    return mapped.known && mapped.value >= NOTABLE_BYTES &&
           mapped.value > figures->peak_bytes.value;
}

const struct process_stats *stats_first_process(const struct stats *stats)
{
    const struct process_stats *first = NULL;
    FOR_EACH (const struct process_stats, entry, stats->processes)
        if (!first || entry->process->id < first->process->id)
            first = entry;
    return first;
}

GPtrArray *stats_libraries_with_heaps(const struct stats *stats)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        g_auto(GStrv) paths = g_strsplit(entry->process->libraries_with_heaps ?: "", "\n", -1);
        for (char **path = paths; *path; path++)
            if (!g_ptr_array_find_with_equal_func(all, *path, g_str_equal, NULL))
                g_ptr_array_add(all, g_strdup(*path));
    }
    return all;
}
