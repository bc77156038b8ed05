/* How long each site's blocks lived, in powers of ten. */
#include <string.h>

#include "reader/analyses/analysis.h"
#include "reader/analyses/blocks/block_life.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

enum { NEVER_FREED = LIFETIME_DECADES, LONGEST, DETAIL_COUNT };

static const struct quantity details[DETAIL_COUNT + 1] = {
    {.key = "under_1us", .heading = "<1us"},
    {.key = "under_10us", .heading = "<10us"},
    {.key = "under_100us", .heading = "<100us"},
    {.key = "under_1ms", .heading = "<1ms"},
    {.key = "under_10ms", .heading = "<10ms"},
    {.key = "under_100ms", .heading = "<100ms"},
    {.key = "under_1s", .heading = "<1s"},
    {.key = "under_10s", .heading = "<10s"},
    {.key = "from_10s", .heading = ">=10s"},
    [NEVER_FREED] = {.key = "not_freed", .heading = "not freed"},
    [LONGEST] = {.key = "longest_ns", .unit = UNIT_NS, .is_maximum = true},
};

struct lifetimes {
    struct stream *stream;
    struct site_table sites; /* uint64_t[DETAIL_COUNT] */
};

/* The blocks are those allocated within the window, whichever thread frees them. */
static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct lifetimes *self = state;
    uint64_t from_ns = stream_window_start(self->stream);
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct block *block = &step->released;
        if (!step_ends_life(step) || block->time_ns < from_ns)
            continue;
        uint64_t *site = site_table_get(&self->sites, block->stack);
        uint64_t ns = step->event->time_ns - block->time_ns;
        site[lifetime_decade(ns)] += step->removed.blocks;
        site[LONGEST] = MAX(site[LONGEST], ns);
    }
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct lifetimes *self = owned_new(owner, struct lifetimes);
    self->stream = analysis->stream;
    site_table_init_owned(owner, &self->sites, DETAIL_COUNT * sizeof(uint64_t));
    analysis_count_single_calls(analysis);
    stream_add_consumer(analysis->stream, follow_steps, self);
    return self;
}

static char *describe(struct amount amount, const uint64_t *counts)
{
    GString *text = g_string_new(NULL);
    for (unsigned class = 0; class <= NEVER_FREED; class ++)
        if (counts[class])
            g_string_append_printf(text, "%s%s: %s", text->len ? ", " : "", details[class].heading,
                                   format_share(counts[class], amount.blocks).text);
    if (counts[NEVER_FREED] < amount.blocks)
        g_string_append_printf(text, "; longest %s", format_duration(counts[LONGEST]).text);
    return g_string_free(text, false);
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    const struct lifetimes *self = state;
    uint64_t all[DETAIL_COUNT] = {0};
    g_autoptr(GArray) sites = site_totals_list(analysis->single_calls, SITE_ALLOCATED);
    FOR_EACH (const struct site, site, sites) {
        uint64_t counts[DETAIL_COUNT] = {0};
        const uint64_t *freed = site_table_find(&self->sites, site->stack);
        if (freed)
            memcpy(counts, freed, sizeof counts);
        counts[NEVER_FREED] = site->amount.blocks;
        for (unsigned class = 0; class < LIFETIME_DECADES; class ++)
            counts[NEVER_FREED] -= MIN(counts[class], counts[NEVER_FREED]);
        profile_add(profile, site->stack, site->amount, counts);
        details_add(profile->metric, all, counts);
    }
    g_autofree char *spread = describe(profile->main.total, all);
    profile_set_headline(profile, "Lifetimes of %s block%s%s%s.",
                         format_count(profile->main.total.blocks).text,
                         plural(profile->main.total.blocks), *spread ? ": " : "", spread);
}

const struct metric lifetime_metric = {
    .name = "lifetime",
    .title = "Lifetimes",
    .summary = "how long each site's blocks live",
    .noun = "block",
    .order = BY_BLOCKS,
    .needs = NEEDS_HEAP,
    .scope = SCOPE_KEPT_CALLS,
    .details = details,
    .start = start,
    .collect = collect,
    .describe = describe,
};
