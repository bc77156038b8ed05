#include "reader/analyses/check/check.h"

#include "reader/analyses/check/earlier_run.h"
#include "reader/analyses/check/process_sites.h"
#include "reader/analyses/metrics/leaks.h"
#include "reader/analyses/metrics/unreachable.h"
#include "reader/base/containers.h"

/* A heap below this part of the limit on RSS does not explain why that was passed. */
enum { TELLING_PART_OF_RSS = 8 };

struct check {
    struct analysis *analysis;
    struct limits limits;
    struct process_sites *sites;
};

const char *limit_name(enum limit limit)
{
    static const char *const names[LIMIT_COUNT] = {"leaked", "live", "peak", "rss", "allocations"};
    return names[limit];
}

static uint64_t most_allowed(const struct limits *limits, enum limit limit)
{
    return limits->given[limit] ? limits->most[limit] : UINT64_MAX;
}

struct check *check_new(struct analysis *analysis, const struct limits *limits)
{
    struct site_thresholds thresholds = {{
        [SITE_ALLOCATED] = most_allowed(limits, LIMIT_ALLOCATIONS),
        [SITE_AT_PEAK] = MIN(most_allowed(limits, LIMIT_PEAK),
                             most_allowed(limits, LIMIT_RSS) / TELLING_PART_OF_RSS),
        [SITE_HELD] = UINT64_MAX,
        [SITE_LIVE] = limits->given[LIMIT_LEAKED] || limits->given[LIMIT_LIVE] ? 0 : UINT64_MAX,
    }};
    struct check *check = owned_new(stream_owner(analysis->stream), struct check);
    *check = (struct check){analysis, *limits, process_sites_new(analysis->stream, thresholds)};
    return check;
}

/* NULL if the process has none of the gaps that `matter`. */
static const char *doubt_of_gaps(unsigned gaps, unsigned matter)
{
    static const struct {
        enum gap gap;
        const char *doubt;
    } doubts[] = {
        {GAP_UNTRACED, "its allocator calls were not traced"},
        {GAP_DAMAGED, "its trace is damaged"},
        {GAP_PAUSED, "its tracing was paused"},
        {GAP_COUNTERS, "counters mode keeps no blocks"},
        {GAP_SAMPLED, "samples give only an estimate"},
        {GAP_LOST, "events were lost"},
        {GAP_HEAP_MODE, "heap mode keeps no single calls"},
        {GAP_LEDGER_FULL, "its ledger lacks some blocks"},
        {GAP_SIZE_RANGES, "its ledger keeps some of the sizes only by range"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); i++)
        if (gaps & matter & doubts[i].gap)
            return doubts[i].doubt;
    return NULL;
}

static bool was_killed(const struct process *process)
{
    return process->end == END_SIGNAL || process->end == END_UNKNOWN;
}

static struct profile *profile_of(const struct check *check, const struct process *process,
                                  const struct metric *metric, enum site_measure measure)
{
    struct profile *profile = profile_new(metric);
    profile_take_sites(profile, process_sites_list(check->sites, process->id, measure));
    profile_sort(profile);
    return profile;
}

/* Each of these fills in a finding, and returns false if its limit does not apply. A value that is
 * in doubt is a lower bound. */
typedef bool measurer(const struct check *check, const struct figures *figures,
                      struct finding *finding);

/* No program frees its blocks before an exec. */
static bool was_replaced(const struct check *check, const struct process *process)
{
    return stream_coverage(check->analysis->stream, process->id).ended && process->end == END_EXEC;
}

static void take_live_blocks(const struct check *check, const struct figures *figures,
                             struct finding *finding)
{
    const struct process *process = finding->process;
    finding->doubt = doubt_of_gaps(figures->heap.gaps, ~0U);
    if (!finding->doubt && figures->heap.is_of_history)
        finding->doubt = "its ledger knows that moment only roughly";
    if (!finding->doubt && !stream_coverage(check->analysis->stream, process->id).ended)
        finding->doubt = "it has not ended, and may yet free what it holds";
    if (finding->doubt)
        return;
    g_autoptr(GArray) live = process_sites_list(check->sites, process->id, SITE_LIVE);
    finding->sites = profile_new(&leaks_metric);
    profile_add_leaks(finding->sites, check->analysis, live, process);
    profile_sort(finding->sites);
    finding->value = finding->sites->main.total.bytes;
}

static bool measure_live(const struct check *check, const struct figures *figures,
                         struct finding *finding)
{
    if (was_replaced(check, finding->process))
        return false;
    if (was_killed(finding->process) && !figures->heap.gaps)
        finding->doubt = "it was killed before it could free what it held";
    else
        take_live_blocks(check, figures, finding);
    return true;
}

static bool may_have_ended_threads(const struct check *check, const struct process *process)
{
    const struct analysis *analysis = check->analysis;
    if (process->totals.threads <= 1)
        return false;
    if (stream_process_trust(analysis->stream, process->id).gaps & GAP_LOST)
        return true;
    const GArray *threads = analysis->tally->threads;
    for (uint32_t id = 0; id < threads->len; id++)
        if (g_array_index(threads, struct thread_tally, id).ended &&
            trace_thread(analysis->trace, id)->process == process->id)
            return true;
    return false;
}

/* A process counts its unjoined threads as it exits. */
static void add_unjoined_threads(const struct check *check, struct finding *finding)
{
    const struct process *process = finding->process;
    const struct scan *counted = scans_find_own_count(&check->analysis->tally->scans, process->id);
    if (counted) {
        profile_add_unreachable(finding->sites, check->analysis, &counted, 1);
        profile_sort(finding->sites);
        finding->value += finding->sites->unjoined.total.bytes;
    } else if (was_killed(process) && may_have_ended_threads(check, process)) {
        finding->doubt = "it was killed before it could tell whether its ended threads were joined";
    }
}

/* Without a scan, all that is still allocated may have been lost. */
static bool measure_leaks(const struct check *check, const struct figures *figures,
                          struct finding *finding)
{
    if (was_replaced(check, finding->process))
        return false;
    if (finding->unscanned) {
        take_live_blocks(check, figures, finding);
        if (!finding->doubt)
            add_unjoined_threads(check, finding);
        return true;
    }
    const char *unused;
    const struct scan *scan = scans_find(&check->analysis->tally->scans, finding->process->id,
                                         INSPECT_UNREACHABLE, &unused);
    finding->sites = profile_new(&unreachable_metric);
    profile_add_unreachable(finding->sites, check->analysis, &scan, 1);
    profile_sort(finding->sites);
    finding->value = finding->sites->main.total.bytes + finding->sites->unjoined.total.bytes;
    return true;
}

static bool measure_peak(const struct check *check, const struct figures *figures,
                         struct finding *finding)
{
    finding->doubt = doubt_of_gaps(figures->heap.gaps, ~0U);
    if (!finding->doubt) {
        finding->value = figures->peak_bytes.value;
        finding->sites = profile_of(check, finding->process, &peak_metric, SITE_AT_PEAK);
        if (finding->value + figures->heap.peak_margin > finding->allowed)
            finding->doubt = "its ledger knows the peak only within a margin that passes the limit";
    }
    return true;
}

/* The kernel knows the peak, but only samples have times. */
static bool peak_of_rss_may_be_in_window(const struct stream *stream, const struct process *process)
{
    struct coverage coverage = stream_coverage(stream, process->id);
    uint64_t peak = process->totals.peak_rss_bytes;
    return stream_filter(stream)->settings.from.base != MOMENT_UNSET &&
           (coverage.ended || !filter_ends_early(stream_filter(stream))) &&
           coverage.rss_before_window < peak - peak / 8;
}

static bool measure_rss(const struct check *check, const struct figures *figures,
                        struct finding *finding)
{
    const struct process *process = finding->process;
    finding->value = figures->peak_rss_bytes.value;
    finding->doubt = doubt_of_gaps(figures->heap.gaps, GAP_DAMAGED);
    if (!finding->doubt && !figures->peak_rss_bytes.known)
        finding->doubt = "its RSS was never measured";
    if (!finding->doubt && was_killed(process))
        finding->doubt = "it was killed, and may have grown since its last measurement";
    if (!finding->doubt && process->totals.peak_rss_bytes > finding->allowed &&
        peak_of_rss_may_be_in_window(check->analysis->stream, process))
        finding->doubt = "its RSS passed the limit between two samples, at a time that is unknown";
    if (!figures->heap.gaps)
        finding->sites = profile_of(check, process, &peak_metric, SITE_AT_PEAK);
    /* Between fork and exec, a child has only its parent's pages. */
    return figures->peak_rss_bytes.known || process->origin != ORIGIN_FORK ||
           process->end != END_EXEC;
}

static bool measure_allocations(const struct check *check, const struct figures *figures,
                                struct finding *finding)
{
    struct figure count = figures->allocations;
    bool is_counted = count.known && !count.estimated;
    finding->doubt = doubt_of_gaps(figures->heap.gaps,
                                   is_counted ? GAP_UNTRACED | GAP_DAMAGED | GAP_PAUSED : ~0U);
    if (!finding->doubt && !is_counted)
        finding->doubt = "not all the single calls of that time were kept";
    finding->value = is_counted || !(figures->heap.gaps & GAP_SAMPLED) ? count.value : 0;
    if (!figures->heap.gaps)
        finding->sites = profile_of(check, finding->process, &allocations_metric, SITE_ALLOCATED);
    return true;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    return !a->doubt != !b->doubt ? !b->doubt - !a->doubt : larger_first(a->value, b->value);
}

static void clear_finding(void *finding)
{
    g_clear_pointer(&((struct finding *)finding)->sites, profile_free);
}

/* Sets what the finding is held against, and returns what the baseline has of that, if there is
 * one. */
static const struct earlier_value *set_allowance(const struct check *check, enum limit limit,
                                                 const struct figures *figures,
                                                 struct finding *finding)
{
    const struct limits *limits = &check->limits;
    finding->allowed = limits->most[limit];
    finding->unscanned = limit == LIMIT_LEAKED ? figures->scan.reason : NULL;
    if (!limits->baseline)
        return NULL;
    /* An upper bound is only compared with another. */
    const struct earlier_command *command = earlier_run_find(limits->baseline, finding->process);
    bool takes_bound = finding->unscanned && !command->lacks_scan;
    const struct earlier_value *earlier = &command->by_limit[takes_bound ? LIMIT_LIVE : limit];
    if (limit == LIMIT_LEAKED && command->lacks_scan && !finding->unscanned)
        finding->unscanned = "the baseline has no scan to compare one with";
    finding->before = earlier->value + (takes_bound ? command->unjoined_bytes : 0);
    double growth = MIN(limits->most_growth[limit] * (double)finding->before, (double)INT64_MAX);
    uint64_t more = MAX(finding->allowed, (uint64_t)growth);
    finding->allowed = finding->before + MIN(more, UINT64_MAX - finding->before);
    return earlier;
}

/* The blocks that both limits set apart are counted once. */
static void count_set_apart(struct verdict *verdict, enum limit limit, const struct profile *sites)
{
    if (sites && (limit == LIMIT_LIVE || !verdict->limits.given[LIMIT_LIVE])) {
        amount_add(&verdict->runtime, sites->runtime.total);
        amount_add(&verdict->suppressed, sites->suppressed.total);
    }
}

static void judge_process(const struct check *check, struct verdict *verdict, enum limit limit,
                          const struct process_stats *entry)
{
    static measurer *const measurers[LIMIT_COUNT] = {measure_leaks, measure_live, measure_peak,
                                                     measure_rss, measure_allocations};
    struct limit_verdict *result = &verdict->by_limit[limit];
    struct finding finding = {.process = entry->process};
    const struct earlier_value *earlier = set_allowance(check, limit, &entry->figures, &finding);
    bool applies = measurers[limit](check, &entry->figures, &finding);
    if (!finding.doubt && limit != LIMIT_RSS)
        finding.doubt = filter_doubt(verdict->stats->filter);
    bool is_over = finding.value > finding.allowed;
    if (is_over)
        finding.doubt =
            earlier && earlier->is_unknown ? "the baseline does not have that figure" : NULL;
    if (applies && !finding.doubt) {
        result->measured++;
        result->largest = MAX(result->largest, finding.value);
        if (finding.unscanned && !result->unscanned++)
            result->why_unscanned = finding.unscanned;
        result->cautious +=
            limit == LIMIT_LEAKED && !finding.unscanned && entry->figures.scan.is_cautious;
    }
    count_set_apart(verdict, limit, finding.sites);
    if (!is_over || finding.doubt)
        clear_finding(&finding);
    if (earlier && finding.sites)
        keep_grown_sites(finding.sites, earlier, analysis_folding(check->analysis));
    if (applies && (is_over || finding.doubt))
        g_array_append_val(result->findings, finding);
}

/* A child's status is for its parent to judge. */
static void judge_programs(struct verdict *verdict, const struct trace *trace)
{
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        if (trace_process(trace, id)->parent != NO_ID)
            continue;
        const struct process *last = trace_last_image(trace, trace_process(trace, id));
        if (process_ended_abnormally(last))
            g_ptr_array_add(verdict->failed_programs, (void *)last);
        verdict->lacks_status |= last->end == END_EXIT && last->exit_status < 0;
    }
}

static bool limits_the_heap(const struct limits *limits)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (limits->given[limit] && limit != LIMIT_RSS)
            return true;
    return false;
}

static GPtrArray *unsuppressed_library_heaps(const struct check *check, const struct stats *stats)
{
    GPtrArray *paths = stats_libraries_with_heaps(stats);
    for (guint i = paths->len; i-- > 0;)
        if (!limits_the_heap(&check->limits) ||
            suppressions_cover_module(check->analysis->settings.suppressions, paths->pdata[i]))
            g_ptr_array_remove_index(paths, i);
    return paths;
}

bool limit_verdict_passes(const struct limit_verdict *verdict)
{
    return verdict->measured && !verdict->findings->len;
}

struct verdict *check_verdict(struct check *check)
{
    struct owner *owner = stream_owner(check->analysis->stream);
    struct verdict *verdict = owned_new(owner, struct verdict);
    struct stats *stats =
        own(owner, stats_new(check->analysis->tally, true), (GDestroyNotify)stats_free);
    verdict->limits = check->limits;
    verdict->stats = stats;
    if (check->limits.baseline)
        earlier_run_pair(check->limits.baseline, stats);
    verdict->failed_programs = owned_pointers(owner, NULL);
    judge_programs(verdict, stats->trace);
    verdict->misses_processes =
        !stats->processes->len ||
        stats->all.gaps & (GAP_UNTRACED | GAP_DAMAGED | GAP_ABSENT | GAP_NOT_KEPT);
    verdict->unseen_heaps =
        own(owner, unsuppressed_library_heaps(check, stats), (GDestroyNotify)g_ptr_array_unref);
    verdict->filter_misses =
        own(owner, filter_misses(stats->filter), (GDestroyNotify)g_ptr_array_unref);
    verdict->passed = !verdict->failed_programs->len && !verdict->misses_processes &&
                      !verdict->unseen_heaps->len && !verdict->filter_misses->len;

    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        struct limit_verdict *result = &verdict->by_limit[limit];
        result->findings = owned_array(owner, sizeof(struct finding));
        g_array_set_clear_func(result->findings, clear_finding);
        if (!check->limits.given[limit])
            continue;
        FOR_EACH (const struct process_stats, entry, stats->processes)
            judge_process(check, verdict, limit, entry);
        g_array_sort(result->findings, compare_findings);
        verdict->passed &= limit_verdict_passes(result);
    }
    return verdict;
}
