/* `report` without --by: the largest sites of each metric that has something to say. */
#include "reader/base/units.h"
#include "reader/views/memory_chart.h"
#include "reader/views/report.h"
#include "reader/views/stats_summary.h"

enum { CHART_ROWS = 4 };

const struct metric *const overview_metrics[] = {
    &unreachable_metric, &peak_metric,    &leaks_metric,        &growth_metric, &allocations_metric,
    &temporary_metric,   &realloc_metric, &cross_thread_metric, &mapped_metric, NULL,
};

static bool is_tenth_of(uint64_t part, uint64_t whole)
{
    return part && part >= whole / 10;
}

/* Three metrics are always shown, and the others where they are a real part of the story. */
static bool is_notable(const struct profile *profile, const struct figures *all)
{
    const struct metric *metric = profile->metric;
    struct amount total = profile->main.total;
    if (metric == &growth_metric)
        return is_tenth_of(total.bytes, all->peak_bytes.value);
    if (metric == &temporary_metric || metric == &cross_thread_metric)
        return is_tenth_of(total.blocks, all->allocations.value);
    if (metric == &realloc_metric)
        return is_tenth_of(total.bytes, all->bytes_allocated.value);
    if (metric == &mapped_metric)
        return is_tenth_of(all->peak_mapped_bytes.value, all->peak_bytes.value);
    return true;
}

static void print_section(struct output *out, struct analysis *analysis,
                          const struct profile *profile, uint64_t top)
{
    const struct metric *metric = profile->metric;
    struct amount total = profile->main.total;
    if (metric == &unreachable_metric) {
        print_top_losses(out, profile, analysis_folding(analysis), top);
        return;
    }
    if (metric == &leaks_metric && !total.blocks) {
        output_char(out, '\n');
        print_sentence(out, profile->headline, 0);
        print_leaks_set_apart(out, profile);
        return;
    }
    const char *hedge = profile->certainty == ANSWER_ESTIMATED ? "about " : "";
    g_autofree char *title = g_strdup_printf(
        "%s: %s%s", metric->title, profile->certainty == ANSWER_AT_LEAST ? "at least " : hedge,
        metric->order == BY_BYTES ? format_bytes(total.bytes).text
                                  : format_count(total.blocks).text);
    print_top_call_sites(out, title, profile->main.sites, metric->order, analysis_folding(analysis),
                         top);
    print_leaks_set_apart(out, profile);
}

static void print_next_steps(struct output *out, const struct figures *all)
{
    g_autoptr(GString) text = g_string_new("For stacks, add --by");
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        g_string_append_printf(text, "%s %s",
                               metric == all_metrics ? ""
                               : metric[1]           ? ","
                                                     : " or",
                               (*metric)->name);
    g_string_append_c(text, '.');
    if (all->peak_bytes.known &&
        rss_is_far_above_heap(all->peak_rss_bytes.value,
                              all->peak_bytes.value + all->peak_mapped_bytes.value))
        g_string_append(text, " RSS is far above the heap; --by rss says why.");
    output_char(out, '\n');
    print_sentence(out, text->str, 0);
}

void print_overview_text(struct output *out, struct analysis *analysis, uint64_t top)
{
    struct stats *stats = stats_new(analysis->tally, true);
    print_stats_summary(out, stats);
    if (stats->all.peak_bytes.known)
        print_heap_chart(out, analysis->timeline, stats->times.start_ns, CHART_ROWS);

    g_autofree char *caveat = NULL;
    for (const struct metric *const *metric = overview_metrics; *metric; metric++) {
        struct profile *profile = analysis_profile(analysis, *metric);
        if (stats->processes->len && profile->certainty != ANSWER_UNKNOWN &&
            is_notable(profile, &stats->all))
            print_section(out, analysis, profile, top);
        /* The summary has said why there was no scan. */
        if (!caveat && *metric != &unreachable_metric)
            caveat = g_strdup(profile->caveat);
        profile_free(profile);
    }
    print_folded_wrappers(out, analysis_folding(analysis));
    if (caveat) {
        output_char(out, '\n');
        print_sentence(out, caveat, 0);
    } else if (stats->processes->len) {
        print_next_steps(out, &stats->all);
    }
    stats_free(stats);
}
