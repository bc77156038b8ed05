/* Blocks that were freed before their thread's next allocation. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/units.h"

struct temporaries {
    const struct stream *stream;
    GArray *newest;            /* uint64_t, by thread: the address of its latest block, or 0 */
    struct site_table sites;   /* struct amount */
    struct dated_sites *dates; /* or NULL */
};

/* A realloc is shown as a free if the filters leave out its new block. */
static bool hides_allocation(const struct temporaries *self, const struct event *event)
{
    return (event->call == CALL_REALLOC || event->call == CALL_REALLOCARRAY) &&
           stream_filter(self->stream)->selects_blocks;
}

static void count_temporary(struct temporaries *self, const struct step *step)
{
    const struct block *block = &step->released;
    struct amount amount = step->removed;
    amount_add(site_table_get(&self->sites, block->stack), amount);
    if (self->dates)
        dated_sites_add(self->dates, block->stack, amount, block->time_ns, step->event->time_ns);
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    enum { FREES_SELECTED_BLOCK = STEP_FREE | STEP_REMOVES_BLOCK };
    struct temporaries *self = state;
    g_array_set_size(self->newest, stream_trace(self->stream)->threads->len);
    uint64_t *newest = (uint64_t *)self->newest->data;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        const struct block *block = &step->released;
        if ((step->flags & FREES_SELECTED_BLOCK) == FREES_SELECTED_BLOCK &&
            newest[block->thread] == block->address)
            count_temporary(self, step);
        /* A block from before the window does not count, as its allocation does not. */
        if (event_is(event, ALLOCATES))
            newest[event->thread] = step->flags & STEP_SHOWN ? event->block.address : 0;
        else if (event->kind == EVENT_FREE && G_UNLIKELY(hides_allocation(self, event)))
            newest[event->thread] = 0;
    }
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct temporaries *self = owned_new(owner, struct temporaries);
    self->stream = analysis->stream;
    self->newest = owned_array(owner, sizeof(uint64_t));
    site_table_init_owned(owner, &self->sites, sizeof(struct amount));
    self->dates = analysis_start_dates(analysis, &temporary_metric);
    analysis_count_single_calls(analysis);
    stream_add_consumer(analysis->stream, follow_steps, self);
    return self;
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    profile_add_table(profile, &((struct temporaries *)state)->sites);
    uint64_t all = site_totals_sum(analysis->single_calls, SITE_ALLOCATED).blocks;
    uint64_t temporary = profile->main.total.blocks;
    profile->facts[0] = all;
    profile_set_headline(
        profile, "%s of %s allocations (%s) were freed before their thread's next one.",
        format_count(temporary).text, format_count(all).text, format_share(temporary, all).text);
}

const struct metric temporary_metric = {
    .name = "temporary",
    .title = "Temporary blocks",
    .summary = "blocks freed before their thread's next allocation",
    .noun = "block",
    .order = BY_BLOCKS,
    .needs = NEEDS_EVERY_CALL,
    .scope = SCOPE_KEPT_CALLS,
    .facts = (const struct quantity[]){{.key = "allocations", .unit = UNIT_COUNT}, {0}},
    .start = start,
    .collect = collect,
};
