/* Why RSS is larger than the heap: a page cannot go back to the system while any block lies on it.
 * What is unused of each page is shared equally among the blocks on it, and makes a site's bytes.
 */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/units.h"
#include "reader/model/findings.h"

/* The smallest of any platform, so the figures hold as lower bounds on all. */
enum { PAGE_BYTES = 4096 };

struct survivor {
    uint64_t address, size, time_ns;
    uint32_t stack;
    uint32_t pinned_bytes; /* its share of its first and its last page */
};

struct pinner {
    struct amount pinned;
    uint64_t live_bytes;
};

struct pinning {
    uint32_t ending;           /* a process */
    GArray *left_over;         /* struct survivor: of that process */
    struct site_table ended;   /* struct pinner: of the processes before it */
    struct dated_sites *dates; /* or NULL */
    bool is_of_running; /* the stream has ended, and those two now have the processes that ran */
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

static int compare_addresses(const void *left, const void *right)
{
    return larger_first(((const struct survivor *)right)->address,
                        ((const struct survivor *)left)->address);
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
static void share_out_pages(struct site_table *sites, struct dated_sites *dates, GArray *blocks)
{
    if (!blocks->len)
        return;
    g_array_sort(blocks, compare_addresses);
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

        struct pinner *site = site_table_get(sites, block->stack);
        struct amount pinned = {block->pinned_bytes, 1};
        amount_add(&site->pinned, pinned);
        site->live_bytes += block->size;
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
        if (step->cause == CAUSE_STREAM_END && !self->is_of_running) {
            self->is_of_running = true;
            g_array_set_size(self->left_over, 0);
            site_table_clear(&self->ended);
            site_table_init(&self->ended, sizeof(struct pinner));
        }
        if (step->event->process != self->ending)
            share_out_pages(&self->ended, self->dates, self->left_over);
        self->ending = step->event->process;
        add_survivor(self->left_over, &step->released);
    }
}

static void *start(struct analysis *analysis)
{
    struct pinning *self = g_new0(struct pinning, 1);
    self->left_over = g_array_new(false, false, sizeof(struct survivor));
    site_table_init(&self->ended, sizeof(struct pinner));
    self->dates = analysis_start_dates(analysis, &pinned_metric);
    if (!analysis->settings.at_present)
        stream_add_consumer(analysis->stream, follow_steps, self);
    return self;
}

static void stop(void *state)
{
    struct pinning *self = state;
    g_array_unref(self->left_over);
    site_table_clear(&self->ended);
    g_free(self);
}

enum { FACT_LIVE_BYTES, FACT_PAGE_BYTES, FACT_PAGE_SIZE };

static void add_sites(struct profile *profile, const struct site_table *sites)
{
    for (unsigned i = 0; i < site_table_count(sites); i++) {
        const struct pinner *site = site_table_at(sites, i);
        if (site->pinned.bytes)
            profile_add(profile, site_table_stack_at(sites, i), site->pinned, &site->live_bytes);
        profile->facts[FACT_LIVE_BYTES] += site->live_bytes;
        profile->facts[FACT_PAGE_BYTES] += site->live_bytes + site->pinned.bytes;
    }
    profile->facts[FACT_PAGE_SIZE] = PAGE_BYTES;
}

static void share_out_running(const struct analysis *analysis, struct site_table *sites,
                              struct profile *profile)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct survivor));
    struct dated_sites *dates =
        analysis->settings.keeps_dates ? dated_sites_new(analysis->stream) : NULL;
    for (uint32_t id = 0; id < analysis->trace->processes->len; id++) {
        stream_visit_blocks(analysis->stream, id, add_survivor, blocks);
        share_out_pages(sites, dates, blocks);
    }
    if (dates) {
        dated_sites_list(dates, profile->dates);
        dated_sites_free(dates);
    }
}

/* Within the blocks that were there at the last measurement, if that is of the moment in question.
 */
static uint64_t untouched_bytes(const struct analysis *analysis)
{
    const struct rss_split *split = &stream_rss_splits(analysis->stream)->latest;
    if (!split->sites || split->parts.occasion == RSS_NEAR_PEAK || analysis->settings.at_present ||
        stream_filter(analysis->stream)->settings.threads ||
        filter_needs_single_blocks(stream_filter(analysis->stream)))
        return 0;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < split->sites->len; i++) {
        const struct rss_site *site = &g_array_index(split->sites, struct rss_site, i);
        if (!site->is_mapping &&
            rss_site_is_selected(site, (struct filter *)stream_filter(analysis->stream)))
            bytes += site->reserved_bytes - MIN(site->resident_bytes, site->reserved_bytes);
    }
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
    share_out_pages(&self->ended, self->dates, self->left_over);
    struct site_table sites;
    site_table_init(&sites, sizeof(struct pinner));
    bool counts = self->is_of_running || analysis->live.of != LIVE_OF_RUNNING;
    for (unsigned i = 0; counts && i < site_table_count(&self->ended); i++)
        *(struct pinner *)site_table_add(&sites, site_table_stack_at(&self->ended, i)) =
            *(struct pinner *)site_table_at(&self->ended, i);
    share_out_running(analysis, &sites, profile);
    add_sites(profile, &sites);
    site_table_clear(&sites);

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
    .stop = stop,
    .collect = collect,
    .describe = describe,
};
