#include "reader/analyses/certainty.h"

#include "reader/analyses/growth/late_mappings.h"
#include "reader/base/units.h"

static enum certainty exact_or_unknown(enum certainty certainty)
{
    return certainty == ANSWER_EXACT ? ANSWER_EXACT : ANSWER_UNKNOWN;
}

static enum certainty certainty_for(struct trust trust, enum metric_needs needs, bool has_blocks)
{
    if (needs == NEEDS_HEAP || needs == NEEDS_WHOLE_HEAP)
        return needs == NEEDS_HEAP ? trust.history : exact_or_unknown(trust.history);
    if (needs == NEEDS_SURVIVORS && trust.survivors != ANSWER_AT_LEAST)
        return trust.survivors;
    /* "At least nothing" is no answer. */
    if (!has_blocks && (trust.calls != ANSWER_EXACT || trust.gaps & GAP_UNTRACED))
        return ANSWER_UNKNOWN;
    if (needs == NEEDS_SURVIVORS)
        return trust.gaps & GAP_SAMPLED ? ANSWER_ESTIMATED : ANSWER_AT_LEAST;
    return needs == NEEDS_CALLS ? trust.calls : exact_or_unknown(trust.calls);
}

bool is_about_peak(const struct analysis *analysis, const struct metric *metric)
{
    return metric == &peak_metric && !analysis->settings.at_present;
}

enum certainty judge_scans(struct scan_survey survey)
{
    if (!survey.scanned)
        return ANSWER_UNKNOWN;
    return survey.missed || survey.is_cautious ? ANSWER_AT_LEAST : ANSWER_EXACT;
}

static enum certainty judge_trace(const struct analysis *analysis, const struct metric *metric,
                                  const struct figures *all)
{
    if (metric->needs == NEEDS_RSS_SPLIT)
        return ANSWER_EXACT; /* until the metric has looked at the measurement */
    if (metric->needs == NEEDS_SCAN)
        return judge_scans(scans_survey(&analysis->tally->scans, metric->inspection));
    bool has_blocks = site_totals_count(analysis->totals) != 0;
    if (metric->scope == SCOPE_WHOLE_RUN && !all->heap.has_ledger)
        return certainty_for(all->heap, metric->needs, has_blocks && !(all->gaps & GAP_HEAP_MODE));
    if (metric->scope == SCOPE_WHOLE_RUN) {
        bool is_of_moment = metric->needs == NEEDS_HEAP && !is_about_peak(analysis, metric);
        if (metric->needs == NEEDS_CALLS && all->heap.calls != ANSWER_EXACT)
            has_blocks = site_totals_sum(analysis->totals, SITE_ALLOCATED).blocks != 0;
        return certainty_for(all->heap, is_of_moment ? NEEDS_SURVIVORS : metric->needs, has_blocks);
    }
    struct trust trust = stream_trust(analysis->stream);
    if (metric == &leaks_metric)
        trust.survivors = all->heap.survivors;
    if (metric == &mapped_metric && all->peak_mapped_bytes.known)
        return ANSWER_EXACT;
    if (metric->scope == SCOPE_KEPT_CALLS && all->calls_since_ns &&
        !(trust.gaps & ~(unsigned)(GAP_LOST | GAP_HEAP_MODE)))
        return ANSWER_AT_LEAST;
    return certainty_for(trust, metric->needs, has_blocks && !(trust.gaps & GAP_HEAP_MODE));
}

/* A ledger has no mappings, so those are judged over a shorter time. */
static enum certainty judge_trends(const struct figures *all)
{
    return MAX(all->heap.trends, all->mappings_lost_ns ? ANSWER_ESTIMATED : ANSWER_EXACT);
}

enum certainty judge_certainty(const struct analysis *analysis, const struct metric *metric,
                               const struct figures *all)
{
    enum certainty certainty = judge_trace(analysis, metric, all);
    if (certainty == ANSWER_EXACT && all->filter_in_doubt)
        certainty = ANSWER_AT_LEAST;
    return metric == &growth_metric ? MAX(certainty, judge_trends(all)) : certainty;
}

char *period_of_single_calls(const struct stats *stats)
{
    struct stream_times times = stats->times;
    uint64_t since_ns = MAX(stats->all.calls_since_ns, times.from_ns);
    if (!stats->all.calls_since_ns || since_ns >= times.to_ns)
        return NULL;
    return g_strdup_printf("from %s to %s", format_duration(since_ns - times.start_ns).text,
                           format_duration(times.to_ns - times.start_ns).text);
}

static const char *why_unknown(unsigned gaps)
{
    if (gaps & GAP_COUNTERS)
        return "Counters mode keeps no blocks. Trace in full mode.";
    if (gaps & GAP_LEDGER_FULL)
        return "The ledger lacks some blocks, and this needs every one.";
    if (gaps & GAP_HEAP_MODE)
        return "Heap mode keeps no single calls, and this needs them. Trace in full mode.";
    if (gaps & GAP_LOST)
        return "Events were lost, and this needs all of them. Use 'tracereader record'.";
    if (gaps & GAP_DAMAGED)
        return "The trace is damaged, and this needs every event.";
    if (gaps & GAP_PAUSED)
        return "Tracing was paused, and this needs every event.";
    if (gaps & GAP_SAMPLED)
        return "Samples cannot answer this. Trace in full mode.";
    if (gaps & GAP_ABSENT)
        return "Some processes are left out, and this needs every call.";
    if (gaps & GAP_SIZE_RANGES)
        return "The ledger keeps some sizes only by range. Filter by a round size.";
    return "No allocator call was traced.";
}

/* NULL if it is not the ledger's lack of detail that limits the answer. */
static char *caveat_of_ledger(const struct profile *profile, const struct figures *all)
{
    if (all->heap.is_of_history && profile->metric->needs != NEEDS_CALLS && !profile->margin)
        return g_strdup("Single calls of that time were not kept. These are the largest stacks at "
                        "the last moment before it that the ledger's history has.");
    if (!profile->margin)
        return NULL;
    if (profile->certainty == ANSWER_AT_LEAST)
        return g_strdup_printf("The ledger knows these blocks at the whole heap's peak and at some "
                               "other moments. Their own peak may be up to %s higher.",
                               format_bytes(profile->margin).text);
    return g_strdup_printf("This is the highest moment that the ledger knows%s. The true peak is "
                           "within %s of it.",
                           profile->sample_interval ? ", estimated from samples" : "",
                           format_bytes(profile->margin).text);
}

/* NULL if the ledger is as good as single calls. */
static char *caveat_of_growth(const struct stats *stats)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (stats->all.heap.trends)
        g_string_append(text, " The ledger has only a few moments of the smaller stacks, so their "
                              "gains are estimates.");
    if (stats->all.mappings_lost_ns && !late_mappings_can_be_judged(stats->filter))
        g_string_append(text, " Events were lost, so mappings are left out under this filter.");
    else if (stats->all.mappings_lost_ns)
        g_string_append_printf(
            text, " Mappings are judged only from %s on, since earlier events were lost.",
            format_duration(stats->all.mappings_lost_ns - stats->times.start_ns).text);
    return text->len ? g_strdup(text->str + strlen(" ")) : NULL;
}

static const char *fixed_caveat(const struct profile *profile, unsigned gaps, bool filter_in_doubt)
{
    const GArray *sites = profile->main.sites;
    if (profile->certainty == ANSWER_UNKNOWN)
        return why_unknown(gaps);
    if (filter_in_doubt)
        return "--function could not judge every stack, so these figures may be too low.";
    if (profile->certainty == ANSWER_AT_LEAST)
        return "Some calls are missing from the trace, so these figures are lower bounds.";
    if (profile->certainty == ANSWER_ESTIMATED && gaps & (GAP_PAUSED | GAP_COUNTERS))
        return "These figures are estimates from samples, and leave out what was allocated while "
               "paused or only counting.";
    if (profile->certainty == ANSWER_ESTIMATED && gaps & GAP_LOST &&
        profile->metric->shows_timeline)
        return "These figures are estimates from samples. Older events were overwritten, so the "
               "heap's past shows only the blocks that survive.";
    if (profile->certainty == ANSWER_ESTIMATED)
        return "These figures are estimates from samples.";
    if (sites->len == 1 && g_array_index(sites, struct site, 0).stack == NO_STACK)
        return "No stacks were recorded. To see call sites, trace in full mode.";
    return NULL;
}

static const char *caveat_of_scans(struct profile *profile, const struct analysis *analysis,
                                   bool filter_in_doubt)
{
    struct scan_survey survey = scans_survey(&analysis->tally->scans, profile->metric->inspection);
    char *caveat = scan_survey_caveat(&survey);
    if (!caveat)
        return fixed_caveat(profile, 0, filter_in_doubt);
    g_ptr_array_add(profile->details, caveat);
    return caveat;
}

const char *write_caveat(struct profile *profile, const struct analysis *analysis,
                         const struct stats *stats)
{
    if (profile->metric->needs == NEEDS_RSS_SPLIT)
        return profile->caveat || !stats->all.filter_in_doubt ? profile->caveat
                                                              : fixed_caveat(profile, 0, true);
    if (profile->metric->needs == NEEDS_SCAN)
        return caveat_of_scans(profile, analysis, stats->all.filter_in_doubt);
    const struct figures *all = &stats->all;
    bool is_by_ledger = profile->metric->scope == SCOPE_WHOLE_RUN && all->heap.has_ledger &&
                        !(profile->metric->needs == NEEDS_CALLS && stats->filter->selects_times);
    g_autofree char *period = period_of_single_calls(stats);
    char *caveat = NULL;
    if (is_by_ledger && all->heap.trends == ANSWER_UNKNOWN &&
        (profile->metric == &growth_metric || all->heap.is_of_history) &&
        profile->certainty == ANSWER_UNKNOWN)
        return "The ledger's history has no sizes. Leave out the filter by size, or use "
               "'tracereader record'.";
    if (is_by_ledger && profile->metric == &growth_metric && all->heap.survivors == ANSWER_EXACT &&
        !all->filter_in_doubt)
        caveat = caveat_of_growth(stats);
    else if (is_by_ledger && profile->certainty != ANSWER_UNKNOWN)
        caveat = caveat_of_ledger(profile, all);
    else if (profile->margin)
        caveat = g_strdup_printf("A process ended at a moment that is not known. The true "
                                 "peak is within %s of this%s.",
                                 format_bytes(profile->margin).text,
                                 profile->sample_interval ? " estimate from samples" : "");
    else if (!is_by_ledger && period && profile->certainty == ANSWER_AT_LEAST)
        caveat = g_strdup_printf("'%s' needs single calls, so it covers only the time %s.",
                                 profile->metric->name, period);
    if (!caveat)
        return fixed_caveat(profile, is_by_ledger ? all->heap.gaps : all->gaps,
                            all->filter_in_doubt);
    g_ptr_array_add(profile->details, caveat);
    return caveat;
}
