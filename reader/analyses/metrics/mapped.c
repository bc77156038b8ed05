/* The program's own anonymous mappings. */
#include "reader/analyses/analysis.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

enum { AT_PEAK, STILL_MAPPED, DETAIL_COUNT };

static void date_mappings(void *dates, const struct step *steps, size_t count)
{
    enum { MAPS = STEP_ADDS_MAPPING | STEP_SHOWN };
    for (const struct step *step = steps; step < steps + count; step++)
        if ((step->flags & MAPS) == MAPS)
            dated_sites_add_at(dates, step->event->stack, step->added, step->event->time_ns);
}

static void *start(struct analysis *analysis)
{
    struct dated_sites *dates = analysis_start_dates(analysis, &mapped_metric);
    if (dates)
        stream_add_consumer(analysis->stream, date_mappings, dates);
    return site_totals_new(analysis->stream, SITES_OF_MAPPINGS);
}

static void collect(void *totals, struct analysis *analysis, struct profile *profile)
{
    site_totals_set_scope(totals, &analysis->live);
    g_autoptr(GArray) sites = site_totals_list(totals, SITE_ALLOCATED);
    FOR_EACH (const struct site, site, sites)
        profile_add(
            profile, site->stack, site->amount,
            (uint64_t[DETAIL_COUNT]){site_totals_of(totals, site->stack, SITE_AT_PEAK).bytes,
                                     site_totals_of(totals, site->stack, SITE_IN_SCOPE).bytes});
    profile->facts[0] = stream_memory(analysis->stream).mapped.peak;
    profile_set_headline(profile,
                         "Apart from its allocator, the program mapped %s; at most %s at once.",
                         format_amount(profile->metric, profile->main.total).text,
                         format_bytes(profile->facts[0]).text);
}

static char *describe(G_GNUC_UNUSED struct amount amount, const uint64_t *details)
{
    return g_strdup_printf("%s at the peak, %s still mapped", format_bytes(details[AT_PEAK]).text,
                           format_bytes(details[STILL_MAPPED]).text);
}

const struct metric mapped_metric = {
    .name = "mapped",
    .title = "Mapped",
    .summary = "who made the program's own anonymous mappings",
    .noun = "mapping",
    .order = BY_BYTES,
    .needs = NEEDS_WHOLE_HEAP,
    .shows_timeline = true,
    .details =
        (const struct quantity[]){
            [AT_PEAK] = {.key = "at_peak_bytes", .unit = UNIT_BYTES},
            [STILL_MAPPED] = {.key = "live_bytes", .unit = UNIT_BYTES},
            {0},
        },
    .facts = (const struct quantity[]){{.key = "peak_mapped_bytes", .unit = UNIT_BYTES}, {0}},
    .start = start,
    .collect = collect,
    .describe = describe,
};
