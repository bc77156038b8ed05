/* Why RSS is larger than the heap: a page cannot go back to the system while any block lies on it.
 * What is unused of each page is shared equally among the blocks on it, and makes a site's bytes.
 */
#include "reader/analyses/analysis.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/model/findings.h"

/* The smallest of any platform, so the figures hold as lower bounds on all. */
enum { PAGE_BYTES = 4096 };

struct survivor {
    uint64_t address, size, time_ns;
    uint32_t stack;
    uint32_t pinned_bytes; /* its share of its first and its last page */
};

struct pinning {
    struct holder ending;
    GArray *left_over;          /* struct survivor: of that process */
    struct site_totals *pinned; /* of the processes before it */
    struct dated_sites *dates;  /* or NULL */
};

static uint64_t end_of(const struct survivor *block)
{
    return block->address + MIN(block->size, UINT64_MAX - block->address);
}

/* An empty block still needs its page. */
static uint64_t last_page_of(const struct survivor *block)
{
    return (MAX(end_of(block), block->address + 1) - 1) / PAGE_BYTES;
}

/* `first` is the lowest block on the page. */
static void share_out_page(uint64_t page, struct survivor *first, const struct survivor *end)
{
    uint64_t start = page * PAGE_BYTES;
    uint64_t unused = PAGE_BYTES;
    size_t count = 0;
    for (; first + count < end && first[count].address / PAGE_BYTES <= page; count++) {
        uint64_t from = MAX(first[count].address, start) - start;
        uint64_t to = MIN(end_of(&first[count]) - start, PAGE_BYTES);
        unused -= MIN(to - from, unused);
    }
    for (size_t i = 0; i < count; i++)
        first[i].pinned_bytes += (uint32_t)(unused / count + (i < unused % count));
}

/* Takes the blocks of one process, and empties their array. Each is dated by its allocation. */
static void share_out_pages(struct site_totals *sites, struct dated_sites *dates, GArray *blocks,
                            struct holder holder)
{
    if (!blocks->len)
        return;
    array_sort_ascending(blocks, offsetof(struct survivor, address));
    struct survivor *block = &g_array_index(blocks, struct survivor, 0);
    const struct survivor *end = block + blocks->len;
    for (uint64_t next_page = 0; block < end; block++) {
        uint64_t first_page = block->address / PAGE_BYTES;
        uint64_t last_page = last_page_of(block);
        if (first_page >= next_page)
            share_out_page(first_page, block, end);
        if (last_page > first_page && last_page >= next_page)
            share_out_page(last_page, block, end);
        next_page = MAX(next_page, last_page + 1);

        struct amount pinned = {block->pinned_bytes, 1};
        site_totals_add_left_over(sites, (struct site){.stack = block->stack, .amount = pinned},
                                  holder);
        dated_sites_add_at(dates, block->stack, pinned, block->time_ns);
    }
    g_array_set_size(blocks, 0);
}

static void add_survivor(void *blocks, const struct block *block)
{
    struct survivor survivor = {block->address, block->size, block->time_ns, block->stack, 0};
    g_array_append_val((GArray *)blocks, survivor);
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct pinning *self = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (!(step->flags & STEP_REMOVES_BLOCK) || !step_is_left_over(step))
            continue;
        if (step->event->process != self->ending.process)
            share_out_pages(self->pinned, self->dates, self->left_over, self->ending);
        self->ending = holder_of(step);
        add_survivor(self->left_over, &step->released);
    }
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct pinning *self = owned_new(owner, struct pinning);
    self->left_over = owned_array(owner, sizeof(struct survivor));
    self->pinned = site_totals_new_owned(owner, analysis->trace);
    self->dates = analysis_start_dates(analysis, &pinned_metric);
    if (!analysis->settings.at_present)
        stream_add_consumer(analysis->stream, follow_steps, self);
    return self;
}

enum { FACT_LIVE_BYTES, FACT_PAGE_BYTES, FACT_PAGE_SIZE };

/* The heap's own totals have the sizes of the same blocks, under `live`. */
static void add_sites(struct profile *profile, const struct analysis *analysis,
                      const struct site_totals *sites, enum site_measure live)
{
    g_autoptr(GArray) list = site_totals_list(sites, SITE_IN_SCOPE);
    FOR_EACH (const struct site, site, list) {
        uint64_t live_bytes = site_totals_of(analysis->totals, site->stack, live).bytes;
        if (site->amount.bytes)
            profile_add(profile, site->stack, site->amount, &live_bytes);
        profile->facts[FACT_LIVE_BYTES] += live_bytes;
        profile->facts[FACT_PAGE_BYTES] += live_bytes + site->amount.bytes;
    }
    profile->facts[FACT_PAGE_SIZE] = PAGE_BYTES;
}

static void add_present_sites(struct profile *profile, const struct analysis *analysis)
{
    struct owner *scratch = owner_new();
    struct site_totals *sites = site_totals_new_owned(scratch, analysis->trace);
    GArray *blocks = owned_array(scratch, sizeof(struct survivor));
    struct dated_sites *dates =
        analysis->settings.keeps_dates ? dated_sites_new(scratch, analysis->stream) : NULL;
    for (uint32_t id = 0; id < analysis->trace->processes->len; id++) {
        stream_visit_blocks(analysis->stream, id, add_survivor, blocks);
        share_out_pages(sites, dates, blocks, (struct holder){id, .runs = true});
    }
    if (dates)
        dated_sites_list(dates, profile->dates);
    site_totals_set_scope(sites, &(struct live_scope){.of = LIVE_OF_RUNNING});
    add_sites(profile, analysis, sites, SITE_HELD);
    owner_free(scratch);
}

/* Within the blocks that were there at the last measurement, if that is of the moment in question.
 */
static uint64_t untouched_bytes(const struct analysis *analysis)
{
    const struct rss_split *split = &stream_rss_splits(analysis->stream)->latest;
    if (!split->sites || split->parts.occasion == RSS_NEAR_PEAK || analysis->settings.at_present ||
        !filter_can_judge_findings(stream_filter(analysis->stream)))
        return 0;
    uint64_t bytes = 0;
    FOR_EACH (const struct rss_site, site, split->sites)
        if (!site->is_mapping && rss_site_is_selected(site, stream_filter(analysis->stream)))
            bytes += site->reserved_bytes - MIN(site->resident_bytes, site->reserved_bytes);
    return bytes;
}

/* A page that was never touched is not kept. Without a measurement, that shows only where there are
 * more pages than the processes ever had resident. */
static void leave_out_untouched(const struct analysis *analysis, uint64_t *facts)
{
    facts[FACT_PAGE_BYTES] -= MIN(untouched_bytes(analysis), facts[FACT_LIVE_BYTES]);
    uint64_t most = 0;
    for (uint32_t id = 0; id < analysis->trace->processes->len; id++)
        most += MAX(trace_process(analysis->trace, id)->totals.peak_rss_bytes,
                    stream_process_memory(analysis->stream, id).rss.peak);
    if (most && facts[FACT_PAGE_BYTES] > most)
        facts[FACT_PAGE_BYTES] = UNKNOWN_FACT;
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    struct pinning *self = state;
    bool is_followed = analysis->live.of == LIVE_OF_RUNNING && !self->ending.runs;
    if (analysis->settings.at_present || is_followed) {
        add_present_sites(profile, analysis);
    } else {
        share_out_pages(self->pinned, self->dates, self->left_over, self->ending);
        site_totals_set_scope(self->pinned, &analysis->live);
        site_totals_set_scope(analysis->totals, &analysis->live);
        add_sites(profile, analysis, self->pinned, SITE_IN_SCOPE);
    }
    leave_out_untouched(analysis, profile->facts);

    struct stream_times times = stream_times(analysis->stream);
    uint64_t page_bytes = profile->facts[FACT_PAGE_BYTES];
    profile_set_headline(
        profile, "At %s%s, %s of live blocks kept %s of pages, with %s unused between the blocks.",
        analysis->settings.at_present ? "" : "the end, ",
        format_duration(times.to_ns - times.start_ns).text,
        format_bytes(profile->facts[FACT_LIVE_BYTES]).text,
        page_bytes == UNKNOWN_FACT ? "an unknown number" : format_bytes(page_bytes).text,
        format_bytes(profile->main.total.bytes).text);
}

static char *describe(struct amount amount, const uint64_t *live_bytes)
{
    return g_strdup_printf("%s live, on %s of pages", format_bytes(*live_bytes).text,
                           format_bytes(*live_bytes + amount.bytes).text);
}

const struct metric pinned_metric = {
    .name = "pinned",
    .title = "Pinned pages",
    .summary = "few surviving blocks that keep many pages resident",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_WHOLE_HEAP,
    .inspection = INSPECT_RSS | INSPECT_RSS_NOW,
    .takes_moment = true,
    .shows_timeline = true,
    .details = (const struct quantity[]){{.key = "live_bytes", .unit = UNIT_BYTES}, {0}},
    .facts =
        (const struct quantity[]){
            [FACT_LIVE_BYTES] = {.key = "live_bytes", .unit = UNIT_BYTES},
            [FACT_PAGE_BYTES] = {.key = "page_bytes", .unit = UNIT_BYTES},
            [FACT_PAGE_SIZE] = {.key = "page_size", .unit = UNIT_BYTES},
            {0},
        },
    .start = start,
    .collect = collect,
    .describe = describe,
};
