#include "reader/analyses/analysis.h"

struct analysis *analysis_new(struct stream *stream, struct symbols *symbols,
                              const struct analysis_settings *settings)
{
    struct analysis *analysis = g_new0(struct analysis, 1);
    analysis->stream = stream;
    analysis->trace = stream_trace(stream);
    analysis->symbols = symbols;
    if (settings)
        analysis->settings = *settings;
    analysis->tally = tally_new(stream);
    analysis->totals = site_totals_new(stream, SITES_OF_HEAP);
    analysis->timeline = timeline_new(stream);
    analysis->codes = codes_new(analysis->trace, symbols);
    analysis->folding = folding_new(analysis->codes, &analysis->settings.folding);
    if (analysis->settings.suppressions)
        analysis->suppressor = suppressor_new(analysis->settings.suppressions, stream, symbols);
    analysis->states = g_hash_table_new(NULL, NULL);
    analysis->dates = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)dated_sites_free);
    return analysis;
}

static void stop_metric(void *metric, void *state, G_GNUC_UNUSED void *unused)
{
    ((const struct metric *)metric)->stop(state);
}

void analysis_free(struct analysis *analysis)
{
    g_hash_table_foreach(analysis->states, stop_metric, NULL);
    g_hash_table_unref(analysis->states);
    g_hash_table_unref(analysis->dates);
    g_clear_pointer(&analysis->suppressor, suppressor_free);
    folding_free(analysis->folding);
    codes_free(analysis->codes);
    timeline_free(analysis->timeline);
    site_totals_free(analysis->totals);
    tally_free(analysis->tally);
    g_free(analysis);
}

void analysis_follow(struct analysis *analysis, const struct metric *metric)
{
    if (metric->start && !g_hash_table_contains(analysis->states, metric))
        g_hash_table_insert(analysis->states, (void *)metric, metric->start(analysis));
}

struct dated_sites *analysis_start_dates(struct analysis *analysis, const struct metric *metric)
{
    if (!analysis->settings.keeps_dates)
        return NULL;
    struct dated_sites *dates = dated_sites_new(analysis->stream);
    g_hash_table_insert(analysis->dates, (void *)metric, dates);
    return dates;
}

struct folding *analysis_folding(struct analysis *analysis)
{
    folding_learn(analysis->folding, analysis->totals);
    return analysis->folding;
}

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

static const char *why_unknown(unsigned gaps)
{
    if (gaps & GAP_COUNTERS)
        return "Counters mode keeps no blocks. Trace in full mode.";
    if (gaps & GAP_LOST)
        return "Events were lost, and this needs all of them. Use 'tracereader record'.";
    if (gaps & GAP_DAMAGED)
        return "The trace is damaged, and this needs every event.";
    if (gaps & GAP_PAUSED)
        return "Tracing was paused, and this needs every event.";
    if (gaps & GAP_SAMPLED)
        return "Samples cannot answer this. Trace in full mode.";
    return "No allocator call was traced.";
}

static const char *caveat_of(const struct profile *profile, const struct figures *all)
{
    unsigned gaps = all->gaps;
    const GArray *sites = profile->main.sites;
    if (profile->certainty == ANSWER_UNKNOWN)
        return why_unknown(gaps);
    if (all->filter_in_doubt)
        return "--function could not judge every stack, so these figures may be too low.";
    if (profile->certainty == ANSWER_AT_LEAST)
        return "Some calls are missing from the trace, so these figures are lower bounds.";
    if (profile->certainty == ANSWER_ESTIMATED && gaps & (GAP_PAUSED | GAP_COUNTERS))
        return "These figures are estimates from samples, and leave out what was allocated while "
               "paused or only counting.";
    if (profile->certainty == ANSWER_ESTIMATED && gaps & GAP_LOST &&
        profile->metric->shows_timeline)
        return "These figures are estimates from samples. Older events were overwritten, so the "
               "heap's "
               "past shows only the blocks that survive.";
    if (profile->certainty == ANSWER_ESTIMATED)
        return "These figures are estimates from samples.";
    if (sites->len == 1 && g_array_index(sites, struct site, 0).stack == NO_STACK)
        return "No stacks were recorded. To see call sites, trace in full mode.";
    return NULL;
}

static void collect(struct analysis *analysis, struct profile *profile)
{
    const struct metric *metric = profile->metric;
    struct dated_sites *dates = g_hash_table_lookup(analysis->dates, metric);
    metric->collect(g_hash_table_lookup(analysis->states, metric), analysis, profile);
    if (dates)
        dated_sites_list(dates, profile->dates);
}

struct profile *analysis_profile(struct analysis *analysis, const struct metric *metric)
{
    struct stats *stats = stats_new(analysis->tally, false);
    struct profile *profile = profile_new(metric);
    profile->certainty = certainty_for(stream_trust(analysis->stream), metric->needs,
                                       site_totals_count(analysis->totals) != 0);
    if (profile->certainty == ANSWER_EXACT && stats->all.filter_in_doubt)
        profile->certainty = ANSWER_AT_LEAST;
    if (profile->certainty == ANSWER_ESTIMATED)
        profile->sample_interval = stats->all.sample_interval;
    if (profile->certainty != ANSWER_UNKNOWN)
        collect(analysis, profile);
    profile_sort(profile);
    profile->caveat = caveat_of(profile, &stats->all);
    stats_free(stats);
    return profile;
}
