/* `allocations` and `bytes` are the same sites in two orders. */
#include "reader/analyses/analysis.h"

static void collect_allocated(G_GNUC_UNUSED void *state, struct analysis *analysis,
                              struct profile *profile)
{
    profile_take_sites(profile, site_totals_list(analysis->totals, SITE_ALLOCATED));
    profile_set_headline(profile, "The program asked for %s.",
                         format_amount(profile->metric, profile->main.total).text);
}

const struct metric allocations_metric = {
    .name = "allocations",
    .title = "Most allocations",
    .summary = "how often the allocator was called",
    .noun = "allocation",
    .order = BY_BLOCKS,
    .needs = NEEDS_CALLS,
    .scope = SCOPE_WHOLE_RUN,
    .collect = collect_allocated,
};

const struct metric bytes_metric = {
    .name = "bytes",
    .title = "Most bytes allocated",
    .summary = "how much was asked for in all, freed or not",
    .noun = "allocation",
    .order = BY_BYTES,
    .needs = NEEDS_CALLS,
    .scope = SCOPE_WHOLE_RUN,
    .collect = collect_allocated,
};
