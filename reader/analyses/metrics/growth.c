/* Sites whose heap blocks and mappings keep rising. This collects their levels from the steps;
 * growth/rising_sites.c judges them. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/growth/late_mappings.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

/* Levels that may come from a ledger, whose falls come before its rises. So floors are lowered only
 * once its moment is over. */
struct trends {
    struct level_history history;
    GArray *unsettled; /* uint32_t: stacks that a ledger has taken from at `unsettled_ns` */
    uint64_t unsettled_ns, last_step_ns;
};

struct growth {
    struct stream *stream;
    struct trends all, censuses;
    struct late_mappings *late;
    int64_t frees_of_lost_blocks;
};

static inline void follow_step(struct growth *self, const struct step *step)
{
    uint64_t time_ns = step->event->time_ns;
    if (step->flags & (STEP_ADDS_BLOCK | STEP_ADDS_MAPPING)) {
        struct stack_levels *levels =
            level_history_add(&self->all.history, step->event->stack, step->added, time_ns);
        levels->calls_gained += (step->flags & STEP_ALLOCATION) != 0;
        levels->has_live_samples |= step->cause == CAUSE_LIVE_SAMPLES;
    }
    /* After the addition, so that a realloc makes no dip. An mremap adds in a later step. */
    if (step->flags & (STEP_REMOVES_BLOCK | STEP_REMOVES_MAPPING)) {
        bool comes_back = step_is_reestimate(step) || step->event->call == CALL_MREMAP;
        level_history_remove(&self->all.history, step->released.stack, step->removed, comes_back,
                             time_ns)
            ->calls_gained -= (step->flags & STEP_FREE) != 0;
    } else if (step->flags & STEP_FREE) {
        self->frees_of_lost_blocks +=
            !(step->flags & (STEP_MATCHED | STEP_UNMATCHED | STEP_INHERITED));
    }
}

static void settle_floors(struct trends *trends)
{
    for (unsigned i = 0; i < trends->unsettled->len; i++)
        level_history_remove(&trends->history, g_array_index(trends->unsettled, uint32_t, i),
                             (struct amount){0}, false, trends->unsettled_ns);
    g_array_set_size(trends->unsettled, 0);
}

static inline void reach(struct trends *trends, const struct stream *stream, uint64_t time_ns)
{
    if (G_UNLIKELY(trends->unsettled->len) && time_ns > trends->unsettled_ns)
        settle_floors(trends);
    if (G_UNLIKELY(time_ns > trends->history.next_epoch_ns))
        level_history_reach(&trends->history, stream_window_start(stream), time_ns);
    trends->last_step_ns = time_ns;
}

static void fall(struct trends *trends, uint32_t stack, struct amount amount)
{
    level_history_remove(&trends->history, stack, amount, true, trends->last_step_ns);
    g_array_append_val(trends->unsettled, stack);
    trends->unsettled_ns = trends->last_step_ns;
}

static void follow_census(struct growth *self, const struct event *event)
{
    struct trends *trends = &self->censuses;
    reach(trends, self->stream, event->time_ns);
    struct amount change = event_ledger_amount(event);
    const struct stack_levels *levels = site_table_get(&trends->history.stacks, event->stack);
    if (!(event->flags & LEDGER_FALLS))
        level_history_add(&trends->history, event->stack, change, event->time_ns);
    else if (change.bytes <= levels->held.bytes)
        fall(trends, event->stack, change);
}

static void follow_ledger(struct growth *self, const struct step *step)
{
    const struct event *event = step->event;
    if (event->kind == EVENT_LEDGER_CENSUS)
        follow_census(self, event);
    if (step->flags & STEP_ADDS_BLOCK)
        level_history_add(&self->all.history, event->stack, step->added, event->time_ns);
    if (step->flags & STEP_REMOVES_BLOCK)
        fall(&self->all, step->released.stack, step->removed);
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
        reach(&self->all, self->stream, step->event->time_ns);
        if (G_UNLIKELY(step->cause == CAUSE_LEDGER))
            follow_ledger(self, step);
        else if (G_LIKELY(!is_of_mappings(step)) || !late_mappings_take(self->late, step))
            follow_step(self, step);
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

static void init_trends(struct trends *trends, struct owner *owner)
{
    level_history_init(owner, &trends->history);
    trends->unsettled = owned_array(owner, sizeof(uint32_t));
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct growth *self = owned_new(owner, struct growth);
    self->stream = analysis->stream;
    init_trends(&self->all, owner);
    init_trends(&self->censuses, owner);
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

static void add_gain(struct site_table *gains, const struct rising_stack *rising,
                     uint64_t duration_ns)
{
    double rate = (double)rising->gained.bytes * SECOND_NS / (double)duration_ns;
    struct gain *gain = site_table_get(gains, rising->stack);
    amount_add(&gain->amount, rising->gained);
    gain->details[RATE] += (uint64_t)MIN(rate, 0x1p62);
    gain->details[LIVE_BYTES] += rising->held_bytes;
}

/* Without a list if there is too little to judge. */
static struct rising_sites judge(struct growth *self, struct trends *trends,
                                 struct folding *folding, const struct profile *profile)
{
    struct rising_sites rising = {0};
    settle_floors(trends);
    level_history_rest(&trends->history, trends->last_step_ns, stream_times(self->stream).to_ns);
    find_rising_sites(&trends->history, forgotten_past_of(self), profile->sample_interval, folding,
                      &rising);
    return rising;
}

static void judge_history(struct growth *self, struct folding *folding, struct site_table *gains,
                          struct profile *profile)
{
    struct rising_sites all = judge(self, &self->all, folding, profile);
    struct rising_sites counted = judge(self, &self->censuses, folding, profile);
    g_autoptr(GArray) all_stacks = all.stacks, counted_stacks = counted.stacks;
    /* A reader that has followed the process for long since the censuses has seen every stack. */
    bool has_censuses =
        counted_stacks && counted.to_ns >= all.to_ns - (all.to_ns - all.from_ns) / 3;
    if (has_censuses)
        FOR_EACH (const struct rising_stack, stack, counted_stacks)
            add_gain(gains, stack, counted.to_ns - counted.from_ns);
    /* What those levels have under no stack, the censuses have by name. */
    if (all_stacks)
        FOR_EACH (const struct rising_stack, stack, all_stacks)
            if (!has_censuses ||
                (stack->stack != NO_STACK && !site_table_find(gains, stack->stack)))
                add_gain(gains, stack, all.to_ns - all.from_ns);
    profile->facts[FACT_FROM] = has_censuses && !all_stacks ? counted.from_ns : all.from_ns;
    profile->facts[FACT_TO] = has_censuses ? MAX(counted.to_ns, all.to_ns) : all.to_ns;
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
        add_gain(gains, &rise->rising, rise->to_ns - rise->from_ns);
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
