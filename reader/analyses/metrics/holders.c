/* The reachable blocks, by site. Who holds them is in reachability/holders.h. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"

static void collect(G_GNUC_UNUSED void *state, struct analysis *analysis, struct profile *profile)
{
    g_autoptr(GPtrArray) scans = scans_list(&analysis->tally->scans, INSPECT_HOLDERS);
    struct site_table held;
    site_table_init(&held, sizeof(struct amount));
    FOR_EACH_POINTER (const struct scan, scan, scans)
        FOR_EACH (const struct event, event, scan->findings)
            if (event->kind == EVENT_HELD && event->found.count)
                amount_add(site_table_get(&held, event->stack), event_found_amount(event));
    profile_add_table(profile, &held);
    site_table_clear(&held);

    struct scan_survey survey = scans_survey(&analysis->tally->scans, INSPECT_HOLDERS);
    g_autofree char *stop = scan_survey_describe_stop(&survey);
    profile->facts[0] = survey.longest_stop_ns;
    profile_set_headline(profile, "Still reachable %s%s: %s.%s",
                         survey.was_running ? "now" : "at the exit",
                         survey.scanned > 1 ? ", summed over the processes" : "",
                         format_amount(profile->metric, profile->main.total).text, stop);
}

const struct metric holders_metric = {
    .name = "holders",
    .title = "Still reachable",
    .summary = "which globals, frames and mappings keep the reachable blocks alive",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_SCAN,
    .inspection = INSPECT_HOLDERS,
    .facts = (const struct quantity[]){{.key = "stopped_ns", .unit = UNIT_NS}, {0}},
    .collect = collect,
};
