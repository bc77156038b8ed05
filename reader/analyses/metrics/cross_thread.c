/* Blocks that were freed by another thread than allocated them. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

struct handover {
    uint64_t threads; /* the allocating one's id, above the freeing one's */
    struct amount amount;
};

struct handovers {
    const struct stream *stream;
    struct site_table sites;   /* struct amount */
    GHashTable *pairs;         /* struct handover */
    struct dated_sites *dates; /* or NULL */
};

static guint hash_handover(const void *key)
{
    return (guint)(((const struct handover *)key)->threads * 0x9e3779b97f4a7c15 >> 32);
}

static struct handover *pair_of(struct handovers *self, uint32_t from, uint32_t to)
{
    struct handover key = {.threads = (uint64_t)from << 32 | to};
    return set_intern(self->pairs, &key, sizeof key);
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct handovers *self = state;
    g_autoptr(GList) pairs = g_hash_table_get_keys(self->pairs);
    g_hash_table_steal_all(self->pairs);
    for (const GList *link = pairs; link; link = link->next) {
        g_autofree struct handover *pair = link->data;
        struct handover *heir = pair_of(self, merge->thread_heirs[pair->threads >> 32],
                                        merge->thread_heirs[(uint32_t)pair->threads]);
        amount_add(&heir->amount, pair->amount);
    }
}

static void count_handover(struct handovers *self, const struct step *step)
{
    struct handover *pair = pair_of(self, step->released.thread, step->event->thread);
    /* `removed` is zero if only the freeing thread is selected. */
    struct amount amount = block_amount(
        &step->released, trace_process(stream_trace(self->stream), step->event->process));
    amount_add(&pair->amount, amount);
    amount_add(site_table_get(&self->sites, step->released.stack), amount);
    dated_sites_add_at(self->dates, step->released.stack, amount, step->event->time_ns);
}

/* With --thread, either side will do: the free is shown, or the block is selected. */
static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct handovers *self = state;
    bool in_window = steps->event->time_ns >= stream_window_start(self->stream);
    for (const struct step *step = steps; in_window && step < steps + count; step++)
        if (step->flags & (STEP_MATCHED | STEP_REMOVES_BLOCK) && step->cause == CAUSE_CALL &&
            step->released.thread != step->event->thread)
            count_handover(self, step);
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct handovers *self = owned_new(owner, struct handovers);
    self->stream = analysis->stream;
    site_table_init_owned(owner, &self->sites, sizeof(struct amount));
    self->pairs = owned_table(owner, hash_handover, g_int64_equal, g_free, NULL);
    self->dates = analysis_start_dates(analysis, &cross_thread_metric);
    stream_add_consumer(analysis->stream, follow_steps, self);
    stream_follow_merges(analysis->stream, follow_merge, self);
    return self;
}

static int compare_handovers(const void *left, const void *right)
{
    const struct handover *a = left;
    const struct handover *b = right;
    int order = amount_compare(a->amount, b->amount, BY_BYTES);
    return order ? order : larger_first(b->threads, a->threads);
}

static void add_pair(struct profile *profile, const struct trace *trace,
                     const struct handover *pair)
{
    const struct thread *from = trace_thread(trace, (uint32_t)(pair->threads >> 32));
    const struct thread *to = trace_thread(trace, (uint32_t)pair->threads);
    profile_add_row(profile, (union cell[]){{pair->amount.bytes},
                                            {pair->amount.blocks},
                                            {(uint64_t)from->tid},
                                            {.text = trace_thread_name(trace, from)},
                                            {(uint64_t)to->tid},
                                            {.text = trace_thread_name(trace, to)}});
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    const struct handovers *self = state;
    profile_add_table(profile, &self->sites);
    g_autoptr(GList) pairs = g_list_sort(g_hash_table_get_keys(self->pairs), compare_handovers);
    for (const GList *pair = pairs; pair; pair = pair->next)
        add_pair(profile, analysis->trace, pair->data);
    profile_set_headline(profile, "Threads freed %s that other threads had allocated.",
                         format_amount(profile->metric, profile->main.total).text);
}

const struct metric cross_thread_metric = {
    .name = "cross-thread",
    .title = "Freed by another thread",
    .summary = "who frees whose blocks",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_HEAP,
    .scope = SCOPE_KEPT_CALLS,
    .table_key = "threads",
    .table_title = "Who frees whose blocks",
    .columns =
        (const struct quantity[]){
            {.key = "bytes", .heading = "bytes", .unit = UNIT_BYTES},
            {.key = "blocks", .heading = "blocks", .unit = UNIT_COUNT},
            {.key = "allocating_tid", .heading = "allocated by", .unit = UNIT_ID},
            {.key = "allocating_thread", .heading = "", .unit = UNIT_TEXT},
            {.key = "freeing_tid", .heading = "freed by", .unit = UNIT_ID},
            {.key = "freeing_thread", .heading = "", .unit = UNIT_TEXT},
            {0},
        },
    .start = start,
    .collect = collect,
};
