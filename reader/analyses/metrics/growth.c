/* Sites whose live bytes keep rising.
 *
 * The window is cut into epochs, which are merged in pairs when they run out. Of each, a site keeps
 * its floor: the least that it held. Blocks that come and go leave the floor alone, a cache raises
 * it for a while, and a leak raises it to the end. Start-up, shutdown and idle epochs say nothing
 * about that, and are left out.
 *
 * Where a sampled ring has wrapped, the past holds only the blocks that survive. Those of a steady
 * cache are all young, so it seems to rise of late, and a site has more to prove. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/units.h"

enum { MOST_EPOCHS = 32, FIRST_EPOCH_NS = 1000, FEWEST_RISES = 3 };

struct level {
    struct amount held, floor; /* the floor is the open epoch's */
    struct amount *floors;     /* by closed epoch; NULL while all are zero */
    int64_t calls_gained;      /* its allocations that were delivered, less their frees */
    bool has_recalled_blocks;
};

struct growth {
    struct stream *stream;
    struct site_table sites; /* struct level */
    struct level whole;
    bool busy[MOST_EPOCHS]; /* something was allocated */
    unsigned closed;
    int64_t frees_of_lost_blocks; /* whose sites are unknown */
    uint64_t start_ns, epoch_ns;
    uint64_t next_epoch_ns; /* 0 before the window */
};

static struct amount lower(struct amount a, struct amount b)
{
    return a.bytes <= b.bytes ? a : b;
}

static void close_level(struct level *level, unsigned epoch)
{
    if (level->floor.bytes && !level->floors)
        level->floors = g_new0(struct amount, MOST_EPOCHS);
    if (level->floors) {
        level->floors[epoch] = level->floor;
        for (size_t i = 0; epoch == MOST_EPOCHS - 1 && i < MOST_EPOCHS / 2; i++)
            level->floors[i] = lower(level->floors[2 * i], level->floors[2 * i + 1]);
    }
    level->floor = level->held;
}

static void close_epoch(struct growth *self)
{
    close_level(&self->whole, self->closed);
    for (unsigned i = 0; i < site_table_count(&self->sites); i++)
        close_level(site_table_at(&self->sites, i), self->closed);
    if (++self->closed == MOST_EPOCHS) {
        self->closed /= 2;
        self->epoch_ns *= 2;
        for (size_t i = 0; i < self->closed; i++)
            self->busy[i] = self->busy[2 * i] || self->busy[2 * i + 1];
    }
    self->busy[self->closed] = false;
    self->next_epoch_ns += MIN(self->epoch_ns, UINT64_MAX - self->next_epoch_ns);
}

static void reach(struct growth *self, uint64_t time_ns)
{
    if (!self->next_epoch_ns) {
        if (time_ns < stream_window_start(self->stream))
            return;
        self->start_ns = stream_window_start(self->stream);
        self->next_epoch_ns = self->start_ns + self->epoch_ns;
    }
    while (self->next_epoch_ns < time_ns)
        close_epoch(self);
}

static inline void follow_step(struct growth *self, const struct step *step)
{
    if (step->flags & STEP_ADDS_BLOCK) {
        struct level *site = site_table_get(&self->sites, step->event->stack);
        amount_add(&site->held, step->added);
        amount_add(&self->whole.held, step->added);
        self->busy[self->closed] = true;
        site->calls_gained += (step->flags & STEP_ALLOCATION) != 0;
        site->has_recalled_blocks |= step_is_reestimate(step);
    }
    /* After the addition, so that a realloc makes no dip. */
    if (step->flags & STEP_REMOVES_BLOCK) {
        struct level *site = site_table_get(&self->sites, step->released.stack);
        amount_subtract(&site->held, step->removed);
        amount_subtract(&self->whole.held, step->removed);
        if (!step_is_reestimate(step)) { /* which is no dip */
            site->floor = lower(site->floor, site->held);
            self->whole.floor = lower(self->whole.floor, self->whole.held);
        }
        site->calls_gained -= (step->flags & STEP_FREE) != 0;
    } else if (step->flags & STEP_FREE) {
        self->frees_of_lost_blocks +=
            !(step->flags & (STEP_MATCHED | STEP_UNMATCHED | STEP_INHERITED));
    }
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct growth *self = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (G_UNLIKELY(step->event->time_ns > self->next_epoch_ns))
            reach(self, step->event->time_ns);
        follow_step(self, step);
    }
}

static void *start(struct analysis *analysis)
{
    struct growth *self = g_new0(struct growth, 1);
    self->stream = analysis->stream;
    self->epoch_ns = FIRST_EPOCH_NS;
    site_table_init(&self->sites, sizeof(struct level));
    stream_add_consumer(analysis->stream, follow_steps, self);
    return self;
}

static void stop(void *state)
{
    struct growth *self = state;
    for (unsigned i = 0; i < site_table_count(&self->sites); i++)
        g_free(((struct level *)site_table_at(&self->sites, i))->floors);
    g_free(self->whole.floors);
    site_table_clear(&self->sites);
    g_free(self);
}

/* The epochs that are judged, both included. */
struct stretch {
    unsigned first, last;
};

static struct stretch steady_stretch(const struct growth *self)
{
    const struct amount *floors = self->whole.floors;
    if (!floors)
        return (struct stretch){0};
    struct stretch stretch = {1, self->closed - 1};
    while (stretch.last && !self->busy[stretch.last])
        stretch.last--;
    unsigned half = stretch.last / 2;
    while (stretch.last > half && floors[stretch.last].bytes < floors[stretch.last - 1].bytes)
        stretch.last--;
    return stretch;
}

/* It rises again and again, lately too, and gives little back. */
static bool keeps_rising(const struct amount *floors, struct stretch stretch)
{
    uint64_t gained = 0;
    uint64_t lost = 0;
    unsigned rises = 0;
    for (unsigned epoch = stretch.first + 1; epoch <= stretch.last; epoch++) {
        uint64_t before = floors[epoch - 1].bytes;
        uint64_t after = floors[epoch].bytes;
        rises += after > before;
        gained += after - MIN(before, after);
        lost += before - MIN(before, after);
    }
    unsigned lately = stretch.last - (stretch.last - stretch.first + 2) / 3;
    uint64_t gained_lately = floors[stretch.last].bytes - floors[lately].bytes;
    return rises >= FEWEST_RISES && lost <= gained / 4 &&
           floors[stretch.last].bytes > floors[lately].bytes && gained_lately >= gained / 20;
}

static bool has_only_survivors(const struct growth *self, const struct level *site)
{
    bool lost = false;
    for (uint32_t id = 0; id < stream_trace(self->stream)->processes->len; id++)
        lost |= stream_coverage(self->stream, id).lost_events != 0;
    return lost && site->has_recalled_blocks;
}

/* Its survivors are old as well as young, or it gained more than all that may have been freed. */
static bool is_more_than_turnover(const struct growth *self, const struct level *site,
                                  struct stretch stretch)
{
    uint64_t first = site->floors[stretch.first].bytes;
    uint64_t middle = site->floors[(stretch.first + stretch.last + 1) / 2].bytes;
    if (middle >= first + (site->floors[stretch.last].bytes - first) / 5)
        return true;
    return !filter_thins_calls(stream_filter(self->stream)) &&
           site->calls_gained >= 2 * self->frees_of_lost_blocks + FEWEST_RISES;
}

static bool site_grows(const struct growth *self, const struct level *site, struct stretch stretch)
{
    return site->floors && keeps_rising(site->floors, stretch) &&
           (!has_only_survivors(self, site) || is_more_than_turnover(self, site, stretch));
}

enum { RATE, LIVE_BYTES, DETAIL_COUNT };
enum { FACT_RATE, FACT_FROM, FACT_TO };

static void add_site(struct profile *profile, uint32_t stack, const struct amount *floors,
                     struct stretch stretch, uint64_t duration_ns)
{
    struct amount first = floors[stretch.first];
    struct amount last = floors[stretch.last];
    struct amount gained = {.bytes = last.bytes - first.bytes,
                            .blocks = last.blocks - MIN(first.blocks, last.blocks)};
    double rate = (double)gained.bytes * SECOND_NS / (double)duration_ns;
    uint64_t details[DETAIL_COUNT] = {[RATE] = (uint64_t)MIN(rate, 0x1p62), last.bytes};
    profile_add(profile, stack, gained, details);
    profile->facts[FACT_RATE] += details[RATE];
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    const struct growth *self = state;
    struct stretch stretch = steady_stretch(self);
    if (stretch.last < stretch.first + FEWEST_RISES) {
        profile_set_headline(profile, "No site keeps growing: the heap changed only briefly.");
        return;
    }
    uint64_t from_ns = self->start_ns + stretch.first * self->epoch_ns;
    uint64_t to_ns = self->start_ns + stretch.last * self->epoch_ns;
    for (unsigned i = 0; i < site_table_count(&self->sites); i++) {
        const struct level *site = site_table_at(&self->sites, i);
        if (site_grows(self, site, stretch))
            add_site(profile, site_table_stack_at(&self->sites, i), site->floors, stretch,
                     to_ns - from_ns);
    }
    profile->facts[FACT_FROM] = from_ns;
    profile->facts[FACT_TO] = to_ns;

    uint64_t start_ns = stream_times(analysis->stream).start_ns;
    g_autofree char *when =
        g_strdup_printf("From %s to %s", format_duration(from_ns - start_ns).text,
                        format_duration(to_ns - start_ns).text);
    if (profile->main.sites->len)
        profile_set_headline(profile, "%s, the sites that kept growing gained %s, or %s/s.", when,
                             format_bytes(profile->main.total.bytes).text,
                             format_bytes(profile->facts[FACT_RATE]).text);
    else
        profile_set_headline(profile, "%s, no site kept growing.", when);
}

static char *describe(G_GNUC_UNUSED struct amount amount, const uint64_t *details)
{
    return g_strdup_printf("+%s/s, to %s", format_bytes(details[RATE]).text,
                           format_bytes(details[LIVE_BYTES]).text);
}

const struct metric growth_metric = {
    .name = "growth",
    .title = "Kept growing",
    .summary = "live bytes that keep rising, even if freed at shutdown",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_SURVIVORS,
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
    .stop = stop,
    .collect = collect,
    .describe = describe,
};
