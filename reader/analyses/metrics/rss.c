/* The sites behind the resident part of the heap and of the program's mappings, from a measurement
 * that the stream has put together. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/model/findings.h"

enum { RESERVED, IN_MAPPINGS, DETAIL_COUNT };

struct holding {
    struct amount resident;
    uint64_t details[DETAIL_COUNT];
};

static void add_sites(struct profile *profile, const GArray *sites, struct filter *filter)
{
    struct site_table holdings;
    site_table_init(&holdings, sizeof(struct holding));
    FOR_EACH (const struct rss_site, site, sites) {
        if (!rss_site_is_selected(site, filter))
            continue;
        struct holding *holding = site_table_get(&holdings, site->stack);
        amount_add(&holding->resident, (struct amount){site->resident_bytes, site->blocks});
        holding->details[RESERVED] += site->reserved_bytes;
        holding->details[IN_MAPPINGS] += site->is_mapping ? site->resident_bytes : 0;
    }
    profile_add_table(profile, &holdings);
    site_table_clear(&holdings);
}

static void write_headline(const struct analysis *analysis, struct profile *profile)
{
    static const char *const moments[RSS_OCCASION_COUNT] = {"at", "near its peak, at",
                                                            "at the exit, after"};
    const struct rss_parts *parts = &profile->rss;
    uint64_t start_ns = stream_times(analysis->stream).start_ns;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "RSS %s %s: %s", moments[parts->occasion],
                    format_duration(parts->time_ns - MIN(start_ns, parts->time_ns)).text,
                    format_bytes(rss_parts_total(parts)).text);
    if (parts->bytes[RSS_TRACER] > rss_parts_total(parts) / 50)
        g_string_append_printf(text, " (%s of it the tracer's)",
                               format_bytes(parts->bytes[RSS_TRACER]).text);
    if (parts->processes > 1)
        g_string_append_printf(text, " in %s processes, with each shared page counted once",
                               format_count(parts->processes).text);
    uint64_t peak = stream_memory(analysis->stream).rss.peak;
    if (peak - peak / 10 > rss_parts_total(parts))
        g_string_append_printf(text, ". At its highest it was %s%s",
                               stream_peak_rss_margin(analysis->stream, 0) ? "about " : "",
                               format_bytes(peak).text);
    profile_set_headline(profile, "%s.", text->str);
}

static bool lacks_sites_of_mappings(const struct analysis *analysis, const struct profile *profile)
{
    uint64_t with_sites = 0;
    FOR_EACH (const struct site, site, profile->main.sites)
        with_sites += site->details[IN_MAPPINGS];
    return !filter_thins_calls(stream_filter(analysis->stream)) &&
           profile->rss.bytes[RSS_MAPPINGS] > with_sites + with_sites / 50 + NOTABLE_BYTES;
}

static void judge(const struct analysis *analysis, struct profile *profile)
{
    static const struct {
        enum rss_doubt doubt;
        enum certainty certainty;
        const char *caveat;
    } verdicts[] = {
        {RSS_PROCESS_REFUSED, ANSWER_AT_LEAST,
         "Some processes could not be read, and are left out."},
        {RSS_ALL_BLOCKS_UNKNOWN, ANSWER_AT_LEAST,
         "Blocks that are not being followed count as the allocator's. Heap mode follows them."},
        {RSS_BLOCKS_SAMPLED, ANSWER_ESTIMATED,
         "The heap's part is estimated from samples, and so is what that leaves to the allocator."},
        {RSS_SOME_BLOCKS_UNKNOWN, ANSWER_AT_LEAST,
         "Blocks from before a fork, or before they were followed, count as the allocator's."},
    };
    if (profile->rss.doubts & RSS_SMALL_SITES_JOINED) {
        bool is_filtered = stream_filter(analysis->stream)->selects_blocks;
        profile->certainty = is_filtered ? ANSWER_AT_LEAST : ANSWER_EXACT;
        profile->caveat = is_filtered
                              ? "The smallest sites were not kept, so the filters may miss some."
                              : "The smallest sites are summed as one without a stack.";
    }
    if (lacks_sites_of_mappings(analysis, profile))
        profile->caveat = "Some mappings have no site: their calls are not among the events.";
    for (size_t i = G_N_ELEMENTS(verdicts); i-- > 0;) {
        if (profile->rss.doubts & verdicts[i].doubt) {
            profile->certainty = verdicts[i].certainty;
            profile->caveat = verdicts[i].caveat;
        }
    }
    if (profile->certainty == ANSWER_ESTIMATED) {
        struct stats *stats = stats_new(analysis->tally, false);
        profile->sample_interval = stats->all.sample_interval;
        stats_free(stats);
    }
}

static void collect(G_GNUC_UNUSED void *state, struct analysis *analysis, struct profile *profile)
{
    const struct rss_splits *splits = stream_rss_splits(analysis->stream);
    const struct rss_split *split =
        analysis->settings.at_present ? &splits->latest : rss_splits_foremost(splits);
    if (!rss_parts_total(&split->parts)) {
        profile->certainty = ANSWER_UNKNOWN;
        profile->caveat = "RSS is split only while a program runs: use -p PID or -- PROGRAM, or a "
                          "trace that 'tracereader record' made.";
        return;
    }
    struct filter *filter = stream_filter(analysis->stream);
    if (!filter_can_judge_findings(filter)) {
        profile->certainty = ANSWER_UNKNOWN;
        profile->caveat =
            "Resident blocks are known by stack and size only, and the filters ask for more.";
        return;
    }
    profile->rss = split->parts;
    add_sites(profile, split->sites, filter);
    write_headline(analysis, profile);
    judge(analysis, profile);
}

static char *describe(struct amount resident, const uint64_t *details)
{
    const char *kind = "";
    if (details[IN_MAPPINGS])
        kind = details[IN_MAPPINGS] == resident.bytes ? ", by mmap or brk" : ", partly by mmap";
    return g_strdup_printf("resident, of %s reserved%s", format_bytes(details[RESERVED]).text,
                           kind);
}

const struct metric rss_metric = {
    .name = "rss",
    .title = "Resident in the heap and in mappings",
    .summary = "what resident memory consists of, and the sites behind it",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_RSS_SPLIT,
    .inspection = INSPECT_RSS | INSPECT_RSS_NOW,
    .takes_moment = true,
    .details =
        (const struct quantity[]){
            [RESERVED] = {.key = "reserved_bytes", .unit = UNIT_BYTES},
            [IN_MAPPINGS] = {.key = "mapping_bytes", .unit = UNIT_BYTES},
            {0},
        },
    .collect = collect,
    .describe = describe,
};
