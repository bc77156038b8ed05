#include "reader/analyses/metrics/leaks.h"

#include "reader/analyses/code/runtimes.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

static unsigned count_processes(const struct analysis *analysis, bool ended)
{
    unsigned count = 0;
    for (uint32_t id = 0; id < analysis->trace->processes->len; id++) {
        struct coverage coverage = stream_coverage(analysis->stream, id);
        if (coverage.selected && coverage.ended == ended)
            count += process_count(trace_process(analysis->trace, id));
    }
    return count;
}

static void write_headline(const struct analysis *analysis, struct profile *profile)
{
    unsigned running = count_processes(analysis, false);
    unsigned ended = count_processes(analysis, true);
    bool is_of_death = analysis->live.of == LIVE_OF_KILLED;
    bool runs = running > 0 && !is_of_death;
    if (!profile->main.total.blocks && profile->certainty != ANSWER_EXACT &&
        !profile->sample_interval)
        profile_set_headline(profile, "No leak was seen, but not every block was.");
    else if (!profile->main.total.blocks && profile->sample_interval)
        profile_set_headline(
            profile, "No sampled block is still allocated; leaks of up to %s could be missed.",
            format_bytes(estimate_largest_error(0, profile->sample_interval)).text);
    else if (!profile->main.total.blocks && filter_thins_calls(stream_filter(analysis->stream)))
        profile_set_headline(profile, "No leaks among the blocks that the filters select.");
    else if (!profile->main.total.blocks)
        profile_set_headline(profile, "No leaks: the program %s none of its own blocks%s.",
                             runs ? "holds" : "held", runs ? "" : " at the end");
    else if (is_of_death)
        profile_set_headline(profile,
                             "Still allocated at that death: %s. Other runs, and processes that "
                             "did not die, are left out. For what is lost, use --by unreachable.",
                             format_amount(profile->metric, profile->main.total).text);
    else if (runs && ended)
        profile_set_headline(profile,
                             "Still allocated in %s running process%s: %s. What %s ended one%s "
                             "held is gone. For what is lost, use --by unreachable.",
                             format_count(running).text, running == 1 ? "" : "es",
                             format_amount(profile->metric, profile->main.total).text,
                             format_count(ended).text, plural(ended));
    else if (ended > 1) /* no heap held this sum, so it may exceed the peak */
        profile_set_headline(profile,
                             "Not freed, summed over %s ended processes: %s. "
                             "For what is lost, use --by unreachable.",
                             format_count(ended).text,
                             format_amount(profile->metric, profile->main.total).text);
    else
        profile_set_headline(profile,
                             "Still allocated %s: %s. For what is lost, use --by unreachable.",
                             runs ? "while the program runs on" : "at the end",
                             format_amount(profile->metric, profile->main.total).text);
}

const struct quantity suppression_columns[] = {
    {.key = "bytes", .heading = "bytes", .unit = UNIT_BYTES},
    {.key = "blocks", .heading = "blocks", .unit = UNIT_COUNT},
    {.key = "pattern", .heading = "pattern", .unit = UNIT_TEXT},
    {0},
};

static unsigned count_rules(const struct analysis *analysis)
{
    return analysis->suppressor ? analysis->settings.suppressions->len : 0;
}

void leak_sorter_init(struct leak_sorter *sorter, struct profile *profile,
                      struct analysis *analysis)
{
    *sorter = (struct leak_sorter){profile, analysis, g_new0(struct amount, count_rules(analysis))};
}

bool leak_sorter_suppresses(struct leak_sorter *sorter, uint32_t stack, struct amount amount)
{
    struct suppressor *suppressor = sorter->analysis->suppressor;
    uint32_t rule = suppressor ? suppressor_rule(suppressor, stack) : NO_ID;
    if (rule != NO_ID)
        amount_add(&sorter->by_rule[rule], amount);
    return rule != NO_ID;
}

void leak_sorter_finish(struct leak_sorter *sorter)
{
    const GPtrArray *suppressions = sorter->analysis->settings.suppressions;
    for (unsigned rule = 0; rule < count_rules(sorter->analysis); rule++) {
        struct amount hidden = sorter->by_rule[rule];
        if (hidden.blocks)
            profile_add_row(sorter->profile, (union cell[]){{hidden.bytes},
                                                            {hidden.blocks},
                                                            {.text = suppressions->pdata[rule]}});
    }
    g_free(sorter->by_rule);
}

static void sum_holdings(const struct analysis *analysis, const struct process *only,
                         struct site_table *sums)
{
    const struct runtime_holdings *holdings = &analysis->tally->holdings;
    site_table_init(sums, sizeof(struct amount));
    if (only) {
        runtime_holdings_add(holdings, only->id, sums);
        return;
    }
    /* Only a process that has ended has any. */
    FOR_EACH_POINTER (const struct process, process, analysis->trace->processes)
        if (live_scope_counts(&analysis->live, analysis->trace, process, true))
            runtime_holdings_add(holdings, process->id, sums);
}

/* Each block is judged by itself, so the part of a sum is the sum of the processes' parts. */
static struct amount runtimes_part(struct analysis *analysis, const struct site_table *holdings,
                                   const struct site *site)
{
    const struct amount *held = site_table_find(holdings, site->stack);
    if (stack_is_runtimes_own(analysis->codes, site->stack) ||
        site_is_nameless_reserve(analysis->codes, site))
        return site->amount;
    if (!held)
        return (struct amount){0};
    /* Filters, or threads that ran on, may have left fewer. */
    return held->blocks < site->amount.blocks
               ? (struct amount){MIN(held->bytes, site->amount.bytes), held->blocks}
               : site->amount;
}

void profile_add_leaks(struct profile *profile, struct analysis *analysis, const GArray *sites,
                       const struct process *only)
{
    struct site_table holdings;
    struct leak_sorter sorter;
    sum_holdings(analysis, only, &holdings);
    leak_sorter_init(&sorter, profile, analysis);
    FOR_EACH (const struct site, site, sites) {
        struct site kept = *site, left = *site;
        kept.amount = runtimes_part(analysis, &holdings, site);
        amount_subtract(&left.amount, kept.amount);
        if (kept.amount.blocks)
            site_list_add(&profile->runtime, kept);
        if (left.amount.blocks)
            site_list_add(leak_sorter_suppresses(&sorter, left.stack, left.amount)
                              ? &profile->suppressed
                              : &profile->main,
                          left);
    }
    leak_sorter_finish(&sorter);
    site_table_clear(&holdings);
}

static void collect_leaks(G_GNUC_UNUSED void *state, struct analysis *analysis,
                          struct profile *profile)
{
    site_totals_set_scope(analysis->totals, &analysis->live);
    g_autoptr(GArray) sites = site_totals_list(analysis->totals, SITE_IN_SCOPE);
    profile_add_leaks(profile, analysis, sites, analysis->only);
    write_headline(analysis, profile);
}

const struct metric leaks_metric = {
    .name = "leaks",
    .title = "Not freed by the program",
    .summary = "what was never freed, with the runtimes' own blocks apart",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_SURVIVORS,
    .scope = SCOPE_WHOLE_RUN,
    .table_key = "suppressions",
    .table_title = "Suppressions used",
    .columns = suppression_columns,
    .collect = collect_leaks,
};
