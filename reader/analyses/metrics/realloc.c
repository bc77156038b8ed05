/* Blocks that are resized again and again. A chain is the reallocs of one block, and is counted
 * where it starts. A site's bytes are those that its calls moved to another address. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

enum { MOVES, CHAINS, LONGEST_CHAIN, LARGEST_SIZE, DETAIL_COUNT };

struct resizer {
    struct amount amount;
    uint64_t details[DETAIL_COUNT];
};

/* A live block that came from a realloc. */
struct chain {
    uint64_t address, process; /* its key */
    uint64_t length;
};

struct reallocs {
    struct site_table sites;   /* struct resizer */
    GHashTable *chains;        /* struct chain */
    struct dated_sites *dates; /* or NULL */
};

/* NULL if the block that the step removes was never resized. The caller frees it. */
static struct chain *take_chain(struct reallocs *self, const struct step *step)
{
    void *chain = NULL;
    struct chain key = {.address = step->released.address, .process = step->event->process};
    if (site_table_find(&self->sites, step->released.stack))
        g_hash_table_steal_extended(self->chains, &key, &chain, NULL);
    return chain;
}

static void count_resizing(struct reallocs *self, const struct step *step, struct chain *chain)
{
    const struct event *event = step->event;
    if (!chain)
        chain = g_new0(struct chain, 1);
    *chain = (struct chain){event->block.address, event->process, chain->length + 1};
    g_hash_table_add(self->chains, chain);

    bool moved = event->block.address != step->released.address;
    uint64_t moved_bytes = moved ? MIN(step->released.size, event->block.size) : 0;
    struct resizer *site = site_table_get(&self->sites, event->stack);
    struct amount amount = {.bytes = moved_bytes, .blocks = 1};
    amount_add(&site->amount, amount);
    dated_sites_add_at(self->dates, event->stack, amount, event->time_ns);
    details_add(&realloc_metric, site->details,
                (uint64_t[DETAIL_COUNT]){[MOVES] = moved,
                                         [CHAINS] = chain->length == 1,
                                         [LONGEST_CHAIN] = chain->length,
                                         [LARGEST_SIZE] = event->block.size});
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        if (!(step->flags & STEP_REMOVES_BLOCK))
            continue;
        struct chain *chain = take_chain(state, step);
        if (step->flags & STEP_ALLOCATION)
            count_resizing(state, step, chain);
        else if (chain)
            g_free(chain);
    }
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct reallocs *self = owned_new(owner, struct reallocs);
    site_table_init_owned(owner, &self->sites, sizeof(struct resizer));
    self->chains = owned_table(owner, hash_two_words, same_two_words, g_free, NULL);
    self->dates = analysis_start_dates(analysis, &realloc_metric);
    stream_add_consumer(analysis->stream, follow_steps, self);
    return self;
}

static void collect(void *state, G_GNUC_UNUSED struct analysis *analysis, struct profile *profile)
{
    profile_add_table(profile, &((struct reallocs *)state)->sites);
    struct amount total = profile->main.total;
    profile_set_headline(profile, "Blocks were resized %s time%s, which moved %s.",
                         format_count(total.blocks).text, plural(total.blocks),
                         format_bytes(total.bytes).text);
}

static char *describe(G_GNUC_UNUSED struct amount amount, const uint64_t *details)
{
    return g_strdup_printf("%s move%s; %s chain%s started, the longest of %s call%s; up to %s",
                           format_count(details[MOVES]).text, plural(details[MOVES]),
                           format_count(details[CHAINS]).text, plural(details[CHAINS]),
                           format_count(details[LONGEST_CHAIN]).text,
                           plural(details[LONGEST_CHAIN]),
                           format_bytes(details[LARGEST_SIZE]).text);
}

const struct metric realloc_metric = {
    .name = "realloc",
    .title = "Moved by realloc",
    .summary = "blocks that grow step by step, and the bytes that this moves",
    .noun = "realloc",
    .order = BY_BYTES,
    .needs = NEEDS_WHOLE_HEAP,
    .scope = SCOPE_KEPT_CALLS,
    .details =
        (const struct quantity[]){
            [MOVES] = {.key = "moves"},
            [CHAINS] = {.key = "chains"},
            [LONGEST_CHAIN] = {.key = "longest_chain", .is_maximum = true},
            [LARGEST_SIZE] = {.key = "largest_size", .unit = UNIT_BYTES, .is_maximum = true},
            {0},
        },
    .start = start,
    .collect = collect,
    .describe = describe,
};
