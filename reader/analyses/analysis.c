#include "reader/analyses/analysis.h"

#include "reader/analyses/certainty.h"

struct analysis *analysis_new(struct stream *stream, struct symbols *symbols,
                              const struct analysis_settings *settings)
{
    struct owner *owner = stream_owner(stream);
    struct analysis *analysis = owned_new(owner, struct analysis);
    analysis->stream = stream;
    analysis->trace = stream_trace(stream);
    analysis->symbols = symbols;
    if (settings)
        analysis->settings = *settings;
    analysis->tally = tally_new(stream);
    analysis->totals = site_totals_new(stream, SITES_OF_HEAP);
    analysis->timeline = timeline_new(stream);
    analysis->folding = analysis->settings.learnt_folding;
    if (!analysis->folding)
        analysis->folding = folding_new(owner, codes_new(owner, analysis->trace, symbols),
                                        &analysis->settings.folding);
    analysis->codes = folding_codes(analysis->folding);
    if (analysis->settings.suppressions)
        analysis->suppressor = suppressor_new(analysis->settings.suppressions, stream, symbols);
    analysis->states = owned_table(owner, NULL, NULL, NULL, NULL);
    analysis->dates = owned_table(owner, NULL, NULL, NULL, NULL);
    return analysis;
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
    struct dated_sites *dates = dated_sites_new(stream_owner(analysis->stream), analysis->stream);
    g_hash_table_insert(analysis->dates, (void *)metric, dates);
    return dates;
}

void analysis_count_single_calls(struct analysis *analysis)
{
    if (!analysis->single_calls)
        analysis->single_calls = site_totals_new(analysis->stream, SITES_OF_SINGLE_CALLS);
}

struct folding *analysis_folding(struct analysis *analysis)
{
    if (!analysis->settings.learnt_folding)
        folding_learn(analysis->folding, analysis->totals);
    return analysis->folding;
}

static void collect(struct analysis *analysis, struct profile *profile)
{
    const struct metric *metric = profile->metric;
    struct dated_sites *dates = g_hash_table_lookup(analysis->dates, metric);
    metric->collect(g_hash_table_lookup(analysis->states, metric), analysis, profile);
    if (dates)
        dated_sites_list(dates, profile->dates);
}

static struct profile *make_profile(struct analysis *analysis, const struct metric *metric,
                                    const struct stats *stats)
{
    struct profile *profile = profile_new(metric);
    profile->certainty = judge_certainty(analysis, metric, &stats->all);
    if (profile->certainty == ANSWER_ESTIMATED)
        profile->sample_interval = stats->all.sample_interval;
    if (profile->certainty != ANSWER_UNKNOWN && is_about_peak(analysis, metric))
        profile->margin = stats->all.heap.peak_margin;
    analysis->live = stats->live;
    if (profile->certainty != ANSWER_UNKNOWN)
        collect(analysis, profile);
    if (profile->sample_interval)
        profile->least_sizes = site_totals_least_sizes(analysis->totals);
    profile_sort(profile);
    profile->caveat = write_caveat(profile, analysis, stats);
    return profile;
}

struct profile *analysis_profile(struct analysis *analysis, const struct metric *metric)
{
    struct stats *stats = stats_new(analysis->tally, false);
    struct profile *profile = make_profile(analysis, metric, stats);
    stats_free(stats);
    return profile;
}

struct profile *analysis_profile_of_process(const struct analysis *analysis,
                                            const struct metric *metric, const struct stats *stats,
                                            struct site_totals *totals)
{
    g_assert(!metric->start && metric->scope == SCOPE_WHOLE_RUN);
    struct analysis narrowed = *analysis;
    narrowed.totals = totals;
    narrowed.only = g_array_index(stats->processes, struct process_stats, 0).process;
    return make_profile(&narrowed, metric, stats);
}
