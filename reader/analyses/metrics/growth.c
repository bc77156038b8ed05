/* Sites whose heap blocks and mappings keep rising. This collects their levels from the steps;
 * growth/rising_sites.c judges them. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/growth/late_mappings.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

struct growth {
    struct stream *stream;
    struct level_history history;
    struct late_mappings *late;
    int64_t frees_of_lost_blocks;
    GArray *unsettled; /* uint32_t: stacks that a ledger has taken from at `unsettled_ns` */
    uint64_t unsettled_ns, last_step_ns;
};

static inline void follow_step(struct growth *self, const struct step *step)
{
    uint64_t time_ns = step->event->time_ns;
    if (step->flags & (STEP_ADDS_BLOCK | STEP_ADDS_MAPPING)) {
        struct stack_levels *levels =
            level_history_add(&self->history, step->event->stack, step->added, time_ns);
        levels->calls_gained += (step->flags & STEP_ALLOCATION) != 0;
        levels->has_live_samples |= step->cause == CAUSE_LIVE_SAMPLES;
    }
    /* After the addition, so that a realloc makes no dip. An mremap adds in a later step. */
    if (step->flags & (STEP_REMOVES_BLOCK | STEP_REMOVES_MAPPING)) {
        bool comes_back = step_is_reestimate(step) || step->event->call == CALL_MREMAP;
        level_history_remove(&self->history, step->released.stack, step->removed, comes_back,
                             time_ns)
            ->calls_gained -= (step->flags & STEP_FREE) != 0;
    } else if (step->flags & STEP_FREE) {
        self->frees_of_lost_blocks +=
            !(step->flags & (STEP_MATCHED | STEP_UNMATCHED | STEP_INHERITED));
    }
}

/* A ledger's falls come before its rises, so floors are lowered only once its moment is over. */
static void settle_floors(struct growth *self)
{
    for (unsigned i = 0; i < self->unsettled->len; i++)
        level_history_remove(&self->history, g_array_index(self->unsettled, uint32_t, i),
                             (struct amount){0}, false, self->unsettled_ns);
    g_array_set_size(self->unsettled, 0);
}

static void follow_ledger(struct growth *self, const struct step *step)
{
    uint64_t time_ns = step->event->time_ns;
    if (step->flags & STEP_ADDS_BLOCK)
        level_history_add(&self->history, step->event->stack, step->added, time_ns);
    if (step->flags & STEP_REMOVES_BLOCK) {
        level_history_remove(&self->history, step->released.stack, step->removed, true, time_ns);
        g_array_append_val(self->unsettled, step->released.stack);
        self->unsettled_ns = time_ns;
    }
}

static inline bool is_of_mappings(const struct step *step)
{
    return step->flags & STEP_CHANGES_MAPPED || step->event->kind == EVENT_MAP ||
           step->event->kind == EVENT_UNMAP;
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct growth *self = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (G_UNLIKELY(self->unsettled->len) && step->event->time_ns > self->unsettled_ns)
            settle_floors(self);
        if (G_UNLIKELY(step->event->time_ns > self->history.next_epoch_ns))
            level_history_reach(&self->history, stream_window_start(self->stream),
                                step->event->time_ns);
        if (G_UNLIKELY(step->cause == CAUSE_LEDGER))
            follow_ledger(self, step);
        else if (G_LIKELY(!is_of_mappings(step)) || !late_mappings_take(self->late, step))
            follow_step(self, step);
        self->last_step_ns = step->event->time_ns;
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
    level_history_init(owner, &self->history);
    self->late = late_mappings_new(analysis->stream);
    self->unsettled = owned_array(owner, sizeof(uint32_t));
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

static void add_gain(struct site_table *gains, struct profile *profile,
                     const struct rising_stack *rising, uint64_t duration_ns)
{
    double rate = (double)rising->gained.bytes * SECOND_NS / (double)duration_ns;
    struct gain *gain = site_table_get(gains, rising->stack);
    amount_add(&gain->amount, rising->gained);
    gain->details[RATE] += (uint64_t)MIN(rate, 0x1p62);
    gain->details[LIVE_BYTES] += rising->held_bytes;
    profile->facts[FACT_RATE] += (uint64_t)MIN(rate, 0x1p62);
}

static void judge_history(struct growth *self, struct folding *folding, struct site_table *gains,
                          struct profile *profile)
{
    struct rising_sites rising;
    settle_floors(self);
    level_history_rest(&self->history, self->last_step_ns, stream_times(self->stream).to_ns);
    if (!find_rising_sites(&self->history, forgotten_past_of(self), profile->sample_interval,
                           folding, &rising))
        return;
    FOR_EACH (const struct rising_stack, stack, rising.stacks)
        add_gain(gains, profile, stack, rising.to_ns - rising.from_ns);
    g_array_unref(rising.stacks);
    profile->facts[FACT_FROM] = rising.from_ns;
    profile->facts[FACT_TO] = rising.to_ns;
}

/* The profile's time is that in which its sites gained. */
static void judge_late_mappings(struct growth *self, struct folding *folding,
                                struct site_table *gains, struct profile *profile)
{
    g_autoptr(GArray) rises = late_mappings_find_rising(self->late, folding);
    uint64_t *facts = profile->facts;
    FOR_EACH (const struct late_rise, rise, rises) {
        bool is_first = !site_table_count(gains);
        facts[FACT_FROM] = is_first ? rise->from_ns : MIN(facts[FACT_FROM], rise->from_ns);
        facts[FACT_TO] = is_first ? rise->to_ns : MAX(facts[FACT_TO], rise->to_ns);
        add_gain(gains, profile, &rise->rising, rise->to_ns - rise->from_ns);
    }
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
    struct site_table gains;
    site_table_init(&gains, sizeof(struct gain));
    judge_history(state, analysis_folding(analysis), &gains, profile);
    judge_late_mappings(state, analysis_folding(analysis), &gains, profile);
    profile_add_table(profile, &gains);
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
