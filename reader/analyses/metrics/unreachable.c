#include "reader/analyses/metrics/unreachable.h"

#include "reader/analyses/metrics/leaks.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

enum { DIRECT_BYTES, DIRECT_BLOCKS, KEPT_BYTES, DETAIL_COUNT };
enum { ALL_DIRECT_BYTES, STOPPED_NS };

struct lost {
    struct amount blocks, threads;
    uint64_t details[DETAIL_COUNT];
};

static void add_finding(struct site_table *table, const struct event *event)
{
    struct lost *lost = site_table_get(table, event->stack);
    struct amount amount = event_found_amount(event);
    amount_add(event->kind == EVENT_UNREACHABLE ? &lost->blocks : &lost->threads, amount);
    if (event->kind == EVENT_UNREACHABLE && !(event->flags & EVENT_INDIRECT)) {
        lost->details[DIRECT_BYTES] += amount.bytes;
        lost->details[DIRECT_BLOCKS] += amount.blocks;
        lost->details[KEPT_BYTES] += event->found.kept_bytes;
    }
}

/* As in LeakSanitizer, a rule also covers what goes with the blocks that it names. */
static bool is_suppressed(struct leak_sorter *sorter, const struct event *event)
{
    struct amount amount = event_found_amount(event);
    return leak_sorter_suppresses(sorter, event->stack, amount) ||
           (event->kind == EVENT_UNREACHABLE && event->flags & EVENT_INDIRECT &&
            leak_sorter_suppresses(sorter, (uint32_t)event->found.leaders_stack, amount));
}

/* Clears the table. */
static void list_sites(struct profile *profile, struct site_table *table, struct site_list *blocks,
                       struct site_list *threads)
{
    for (unsigned i = 0; i < site_table_count(table); i++) {
        const struct lost *lost = site_table_at(table, i);
        uint32_t stack = site_table_stack_at(table, i);
        if (lost->blocks.blocks)
            site_list_add(blocks, (struct site){stack, lost->blocks,
                                                profile_keep_details(profile, lost->details)});
        if (lost->threads.blocks)
            site_list_add(
                threads, (struct site){stack, lost->threads,
                                       profile_keep_details(profile, (uint64_t[DETAIL_COUNT]){0})});
    }
    site_table_clear(table);
}

void profile_add_unreachable(struct profile *profile, struct analysis *analysis,
                             const struct scan *const *scans, unsigned count)
{
    struct site_table shown, suppressed;
    site_table_init(&shown, sizeof(struct lost));
    site_table_init(&suppressed, sizeof(struct lost));
    struct leak_sorter sorter;
    leak_sorter_init(&sorter, profile, analysis);
    for (unsigned i = 0; i < count; i++) {
        const GArray *findings = scans[i]->findings;
        FOR_EACH (const struct event, event, findings)
            if (event->kind == EVENT_UNREACHABLE || event->kind == EVENT_UNJOINED_THREADS)
                add_finding(is_suppressed(&sorter, event) ? &suppressed : &shown, event);
    }
    list_sites(profile, &shown, &profile->main, &profile->unjoined);
    list_sites(profile, &suppressed, &profile->suppressed, &profile->suppressed);
    leak_sorter_finish(&sorter);
}

static char *describe_blocks(const struct profile *profile, const struct analysis *analysis,
                             const struct scan_survey *survey)
{
    struct amount total = profile->main.total;
    uint64_t direct = profile->facts[ALL_DIRECT_BYTES];
    const char *when = survey->was_running ? "now" : "at the exit";
    if (!total.blocks)
        return g_strdup_printf(
            "No %sblock %s unreachable %s%s%s.", profile->suppressed.total.blocks ? "other " : "",
            survey->was_running ? "is" : "was", when,
            filter_thins_calls(stream_filter(analysis->stream))
                ? ", of those that the filters select"
                : "",
            profile->certainty == ANSWER_EXACT ? "" : ", as far as could be seen");
    g_autofree char *split =
        direct == total.bytes
            ? g_strdup("")
            : g_strdup_printf(
                  " Of that, %s was lost itself, and only lost blocks point to the other %s.",
                  format_bytes(direct).text, format_bytes(total.bytes - direct).text);
    return g_strdup_printf("Unreachable %s%s: %s.%s", when,
                           survey->scanned > 1 ? ", summed over the processes" : "",
                           format_amount(profile->metric, total).text, split);
}

static void collect(G_GNUC_UNUSED void *state, struct analysis *analysis, struct profile *profile)
{
    const struct scans *all = &analysis->tally->scans;
    g_autoptr(GPtrArray) scans = scans_list(all, INSPECT_UNREACHABLE);
    struct scan_survey survey = scans_survey(all, INSPECT_UNREACHABLE);
    profile_add_unreachable(profile, analysis, (const struct scan **)scans->pdata, scans->len);
    FOR_EACH (const struct site, site, profile->main.sites)
        profile->facts[ALL_DIRECT_BYTES] += site->details[DIRECT_BYTES];
    profile->facts[STOPPED_NS] = survey.longest_stop_ns;

    uint64_t count = profile->unjoined.total.blocks;
    g_autofree char *blocks = describe_blocks(profile, analysis, &survey);
    g_autofree char *threads =
        count
            ? g_strdup_printf(" %s thread%s ended, and %s never joined or detached.",
                              format_count(count).text, plural(count), count == 1 ? "was" : "were")
            : g_strdup("");
    g_autofree char *stop = scan_survey_describe_stop(&survey);
    profile_set_headline(profile, "%s%s%s", blocks, threads, stop);
}

static uint64_t rank(const uint64_t *details)
{
    return details[DIRECT_BYTES] + details[KEPT_BYTES];
}

static char *describe(struct amount amount, const uint64_t *details)
{
    if (!details[DIRECT_BLOCKS])
        return g_strdup("only lost blocks point to it");
    GString *text = g_string_new("lost");
    if (details[DIRECT_BLOCKS] < amount.blocks)
        g_string_append_printf(text, ": %s in %s block%s", format_bytes(details[DIRECT_BYTES]).text,
                               format_count(details[DIRECT_BLOCKS]).text,
                               plural(details[DIRECT_BLOCKS]));
    if (details[KEPT_BYTES])
        g_string_append_printf(text, ", with %s that only lost blocks point to",
                               format_bytes(details[KEPT_BYTES]).text);
    return g_string_free(text, false);
}

const struct metric unreachable_metric = {
    .name = "unreachable",
    .title = "Unreachable",
    .summary = "the blocks that nothing points to any more: the real leaks",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_SCAN,
    .inspection = INSPECT_UNREACHABLE,
    .details =
        (const struct quantity[]){
            [DIRECT_BYTES] = {.key = "direct_bytes", .unit = UNIT_BYTES},
            [DIRECT_BLOCKS] = {.key = "direct_blocks", .unit = UNIT_COUNT},
            [KEPT_BYTES] = {.key = "kept_bytes", .unit = UNIT_BYTES},
            {0},
        },
    .facts =
        (const struct quantity[]){
            [ALL_DIRECT_BYTES] = {.key = "direct_bytes", .unit = UNIT_BYTES},
            [STOPPED_NS] = {.key = "stopped_ns", .unit = UNIT_NS},
            {0},
        },
    .table_key = "suppressions",
    .table_title = "Suppressions used",
    .columns = suppression_columns,
    .collect = collect,
    .rank = rank,
    .describe = describe,
};
