/* Sites whose heap blocks and mappings keep rising: in all processes together, in one that ran for
 * long, or among the mappings since a loss. growth/ follows and judges their levels. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/growth/late_mappings.h"
#include "reader/analyses/growth/process_trends.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

struct growth {
    struct stream *stream;
    struct trends together;
    struct process_trends apart;
    struct late_mappings *late;
    int64_t frees_of_lost_blocks;
};

static inline bool is_of_mappings(const struct step *step)
{
    return step->flags & STEP_CHANGES_MAPPED || step->event->kind == EVENT_MAP ||
           step->event->kind == EVENT_UNMAP;
}

static inline bool frees_lost_block(const struct step *step)
{
    unsigned known = STEP_REMOVES_BLOCK | STEP_MATCHED | STEP_UNMATCHED | STEP_INHERITED;
    return (step->flags & (STEP_FREE | known)) == STEP_FREE && step->cause != CAUSE_LEDGER;
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct growth *self = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (G_UNLIKELY(is_of_mappings(step)) && late_mappings_take(self->late, step))
            continue;
        trends_follow(&self->together, self->stream, step);
        process_trends_follow(&self->apart, self->stream, step);
        self->frees_of_lost_blocks += frees_lost_block(step);
    }
}

/* The dashboard's history has only the heap, and the gain in a range needs the mappings too. */
static void date_mappings(void *dates, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        uint64_t time_ns = step->event->time_ns;
        if (step->flags & STEP_ADDS_MAPPING)
            dated_sites_add_at(dates, step->event->stack, step->added, time_ns);
        if (step->flags & STEP_REMOVES_MAPPING)
            dated_sites_add_at(dates, step->released.stack,
                               (struct amount){-step->removed.bytes, -step->removed.blocks},
                               time_ns);
    }
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct growth *self = owned_new(owner, struct growth);
    self->stream = analysis->stream;
    trends_init(&self->together, owner);
    process_trends_init(&self->apart, &self->together, owner);
    self->late = late_mappings_new(analysis->stream);
    stream_add_consumer_of(analysis->stream, OF_HEAP_OVER_TIME, follow_steps, self);
    struct dated_sites *dates = analysis_start_dates(analysis, &growth_metric);
    if (dates)
        stream_add_consumer_of(analysis->stream, OF_HEAP_OVER_TIME, date_mappings, dates);
    return self;
}

static struct forgotten_past forgotten_past_of(const struct growth *self)
{
    bool sees_every_free = !filter_thins_calls(stream_filter(self->stream));
    struct forgotten_past past = {.frees = sees_every_free ? self->frees_of_lost_blocks : -1};
    for (uint32_t id = 0; id < stream_trace(self->stream)->processes->len; id++)
        past.exists |= (stream_process_heap_trust(self->stream, id).gaps & GAP_LOST) != 0;
    return past;
}

enum { RATE, LIVE_BYTES, DETAIL_COUNT };
enum { FACT_RATE, FACT_FROM, FACT_TO };

/* As profile_add_table() takes it. */
struct gain {
    struct amount amount;
    uint64_t details[DETAIL_COUNT];
};

static void add_gain(struct site_table *gains, const struct rising_stack *rising)
{
    double rate =
        (double)rising->gained.bytes * SECOND_NS / (double)(rising->to_ns - rising->from_ns);
    struct gain *gain = site_table_get(gains, rising->stack);
    amount_add(&gain->amount, rising->gained);
    gain->details[RATE] += (uint64_t)MIN(rate, 0x1p62);
    gain->details[LIVE_BYTES] += rising->held_bytes;
}

/* The profile's time is that in which its sites gained. */
static void add_gains_of_own_times(struct site_table *gains, const GArray *stacks,
                                   struct profile *profile)
{
    uint64_t *facts = profile->facts;
    FOR_EACH (const struct rising_stack, stack, stacks) {
        bool is_first = !site_table_count(gains);
        facts[FACT_FROM] = is_first ? stack->from_ns : MIN(facts[FACT_FROM], stack->from_ns);
        facts[FACT_TO] = is_first ? stack->to_ns : MAX(facts[FACT_TO], stack->to_ns);
        add_gain(gains, stack);
    }
}

static void judge_history(struct growth *self, struct folding *folding, struct site_table *gains,
                          struct profile *profile)
{
    struct judging judging = {forgotten_past_of(self), profile->sample_interval,
                              .folding = folding};
    struct stream_times times = stream_times(self->stream);
    struct rising_sites together = trends_judge(&self->together, &judging, times.to_ns);
    g_autoptr(GArray) rising = together.stacks;
    FOR_EACH (const struct rising_stack, stack, rising)
        add_gain(gains, stack);
    profile->facts[FACT_FROM] = together.from_ns;
    profile->facts[FACT_TO] = together.to_ns;

    g_autoptr(GArray) apart = process_trends_judge(&self->apart, &judging, times);
    for (guint i = apart->len; i-- > 0;)
        if (site_table_find(gains, g_array_index(apart, struct rising_stack, i).stack))
            g_array_remove_index_fast(apart, i);
    add_gains_of_own_times(gains, apart, profile);
}

/* What RSS gained after the run's first third, if it rose by a twentieth in each of the others. */
static uint64_t steady_rise_of_rss(struct analysis *analysis)
{
    g_autoptr(GArray) points = timeline_points(analysis->timeline, TIMELINE_CAPACITY);
    uint64_t levels[3] = {0};
    for (unsigned i = 0; i < points->len; i++) {
        uint64_t *level = &levels[3 * i / points->len];
        *level = MAX(*level, g_array_index(points, struct timeline_point, i).highest[MEMORY_RSS]);
    }
    bool rises = levels[0] && levels[1] > levels[0] + levels[0] / 20 &&
                 levels[2] > levels[1] + levels[1] / 20;
    return rises ? levels[2] - levels[0] : 0;
}

/* Pages of a range that was mapped long ago are touched without any call. */
static char *remark_on_rss(struct analysis *analysis, const struct profile *profile)
{
    enum { LEAST_RISE = 1 << 20 };
    uint64_t rise =
        filter_thins_calls(stream_filter(analysis->stream)) ? 0 : steady_rise_of_rss(analysis);
    if (rise < LEAST_RISE || rise / 4 < profile->main.total.bytes)
        return g_strdup("");
    return g_strdup_printf(" But RSS kept rising, by %s; --by rss shows what it consists of.",
                           format_bytes(rise).text);
}

static char *summarize(const struct profile *profile, uint64_t start_ns)
{
    const uint64_t *facts = profile->facts;
    if (!facts[FACT_TO])
        return g_strdup("No site keeps growing: the heap changed only briefly.");
    g_autofree char *when =
        g_strdup_printf("From %s to %s", format_duration(facts[FACT_FROM] - start_ns).text,
                        format_duration(facts[FACT_TO] - start_ns).text);
    if (!profile->main.sites->len)
        return g_strdup_printf("%s, no site kept growing.", when);
    return g_strdup_printf("%s, the sites that kept growing gained %s, or %s/s.", when,
                           format_bytes(profile->main.total.bytes).text,
                           format_bytes(facts[FACT_RATE]).text);
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    struct growth *self = state;
    struct site_table gains;
    site_table_init(&gains, sizeof(struct gain));
    judge_history(self, analysis_folding(analysis), &gains, profile);
    g_autoptr(GArray) late = late_mappings_find_rising(self->late, analysis_folding(analysis));
    add_gains_of_own_times(&gains, late, profile);
    profile_add_table(profile, &gains);
    for (unsigned i = 0; i < site_table_count(&gains); i++)
        profile->facts[FACT_RATE] += ((const struct gain *)site_table_at(&gains, i))->details[RATE];
    site_table_clear(&gains);

    g_autofree char *summary = summarize(profile, stream_times(analysis->stream).start_ns);
    g_autofree char *remark = remark_on_rss(analysis, profile);
    profile_set_headline(profile, "%s%s", summary, remark);
}

static char *describe(G_GNUC_UNUSED struct amount amount, const uint64_t *details)
{
    return g_strdup_printf("+%s/s, to %s", format_bytes(details[RATE]).text,
                           format_bytes(details[LIVE_BYTES]).text);
}

const struct metric growth_metric = {
    .name = "growth",
    .title = "Kept growing",
    .summary = "heap and mappings that keep rising, even if freed at shutdown",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_SURVIVORS,
    .scope = SCOPE_WHOLE_RUN,
    .shows_timeline = true,
    .details =
        (const struct quantity[]){
            [RATE] = {.key = "bytes_per_second", .unit = UNIT_BYTES},
            [LIVE_BYTES] = {.key = "live_bytes", .unit = UNIT_BYTES},
            {0},
        },
    .facts =
        (const struct quantity[]){
            [FACT_RATE] = {.key = "bytes_per_second", .unit = UNIT_BYTES},
            [FACT_FROM] = {.key = "from_ns", .unit = UNIT_NS},
            [FACT_TO] = {.key = "to_ns", .unit = UNIT_NS},
            {0},
        },
    .start = start,
    .collect = collect,
    .describe = describe,
};
