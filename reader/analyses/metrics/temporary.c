/* Blocks that were freed before their thread's next allocation. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

/* In place of an address, for a sum of threads: each of those had a latest block. */
#define AMONG_LAST_BLOCKS UINT64_MAX

struct last_block {
    uint64_t sum, address;
};

struct temporaries {
    const struct stream *stream;
    GArray *newest;            /* uint64_t, by thread: the address of its latest block, if live */
    GHashTable *last_blocks;   /* struct last_block: the same for the threads that were merged */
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

/* Whether it was its thread's latest. */
static inline bool forget_block(struct temporaries *self, uint64_t *newest,
                                const struct block *block)
{
    if (G_UNLIKELY(*newest == AMONG_LAST_BLOCKS))
        return g_hash_table_remove(self->last_blocks,
                                   &(struct last_block){block->thread, block->address});
    if (*newest != block->address)
        return false;
    *newest = 0;
    return true;
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    enum { SHOWS_BLOCK = STEP_SHOWN | STEP_ADDS_BLOCK };
    struct temporaries *self = state;
    g_array_set_size(self->newest, stream_trace(self->stream)->threads->len);
    uint64_t *newest = (uint64_t *)self->newest->data;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        const struct block *block = &step->released;
        if (step->flags & STEP_REMOVES_BLOCK && forget_block(self, &newest[block->thread], block) &&
            step->flags & STEP_FREE)
            count_temporary(self, step);
        /* A block from before the window does not count, as its allocation does not. */
        if (event_is(event, ALLOCATES))
            newest[event->thread] =
                (step->flags & SHOWS_BLOCK) == SHOWS_BLOCK ? event->block.address : 0;
        else if (event->kind == EVENT_FREE && G_UNLIKELY(hides_allocation(self, event)))
            newest[event->thread] = 0;
    }
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct temporaries *self = state;
    g_array_set_size(self->newest, merge->thread_count);
    uint64_t *newest = (uint64_t *)self->newest->data;
    for (uint32_t id = 0; id < merge->thread_count; id++) {
        if (!merge_takes_thread(merge, id))
            continue;
        struct last_block last = {merge->thread_heirs[id], newest[id]};
        if (last.address && last.address != AMONG_LAST_BLOCKS) {
            set_intern(self->last_blocks, &last, sizeof last);
            newest[last.sum] = AMONG_LAST_BLOCKS;
        }
        newest[id] = 0;
    }
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct temporaries *self = owned_new(owner, struct temporaries);
    self->stream = analysis->stream;
    self->newest = owned_array(owner, sizeof(uint64_t));
    self->last_blocks = owned_table(owner, hash_two_words, same_two_words, g_free, NULL);
    site_table_init_owned(owner, &self->sites, sizeof(struct amount));
    self->dates = analysis_start_dates(analysis, &temporary_metric);
    analysis_count_single_calls(analysis);
    stream_add_consumer(analysis->stream, follow_steps, self);
    stream_follow_merges(analysis->stream, follow_merge, self);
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
