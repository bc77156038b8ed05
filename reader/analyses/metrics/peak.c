#include "reader/analyses/analysis.h"
#include "reader/base/units.h"

static void collect_peak(G_GNUC_UNUSED void *state, struct analysis *analysis,
                         struct profile *profile)
{
    bool now = analysis->settings.at_present;
    struct stream_times times = stream_times(analysis->stream);
    uint64_t peak_ns = MAX(stream_memory(analysis->stream).heap.peak_time_ns, times.from_ns);
    uint64_t time_ns = now ? times.to_ns : peak_ns;
    profile_take_sites(profile, site_totals_list(analysis->totals, now ? SITE_HELD : SITE_AT_PEAK));
    profile->facts[0] = time_ns;
    profile_set_headline(profile, "The heap %s %s, %s after the start.", now ? "held" : "peaked at",
                         format_amount(profile->metric, profile->main.total).text,
                         format_duration(time_ns - times.start_ns).text);
}

const struct metric peak_metric = {
    .name = "peak",
    .title = "At the peak",
    .summary = "what the heap held at its highest, or --at another moment",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_HEAP,
    .scope = SCOPE_WHOLE_RUN,
    .takes_moment = true,
    .facts = (const struct quantity[]){{.key = "time_ns", .unit = UNIT_NS}, {0}},
    .collect = collect_peak,
};
