#include "reader/analyses/site_totals.h"

#include <string.h>

#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"

/* Copying every site at each new peak would be quadratic. Instead peaks are numbered, and a site
 * saves what it holds just before its first change after one. */
struct site_state {
    struct amount held, allocated;
    uint64_t saved_at; /* the number of the peak that `at_peak` is for */
    struct size_range sizes;
    struct amount at_peak, left_over;
};

struct labelled_site {
    struct site_state state;
    struct site_label label;
};

/* The part of a site's `left_over` that the processes of one run held when they died, or, for
 * STILL_RUNNING, that all held when the stream ended. */
struct remnant {
    uint64_t run;
    unsigned site;
    struct amount amount;
};

enum { STILL_RUNNING = 0, MOST_REMNANTS_OF_DEATHS = 1 << 18 };

struct labelled_stack {
    uint64_t stack, thread_and_span;
};

struct site_totals {
    const struct trace *trace;
    struct site_table sites;  /* struct site_state; with labels, struct labelled_site */
    GHashTable *by_label;     /* a site's index by struct labelled_stack; NULL without labels */
    enum step_flag peak_flag; /* which peak it follows: that of all, or of one process */
    uint64_t peak_number;
    GArray *remnants;

    /* Columns by site, which take no room until they are used. */
    GArray *last_remnants;     /* unsigned: an index plus one */
    GArray *in_scope;          /* struct amount */
    GArray *allocated_by_peak; /* struct amount, saved with `at_peak`; NULL unless asked for */
};

static unsigned index_of(const struct site_totals *totals, const struct site_state *site)
{
    return (unsigned)(((const char *)site - totals->sites.records->data) /
                      totals->sites.record_size);
}

static void empty_sites(struct site_totals *totals)
{
    site_table_init(&totals->sites,
                    totals->by_label ? sizeof(struct labelled_site) : sizeof(struct site_state));
}

/* A stack leads to the site that it used last, which is nearly always the one. */
static struct site_state *site_with_label(struct site_totals *totals, uint32_t stack,
                                          struct site_label label)
{
    struct labelled_stack key = {stack, (uint64_t)label.thread << 32 | label.span};
    struct labelled_site *site = site_table_find(&totals->sites, stack);
    if (site && site->label.thread == label.thread && site->label.span == label.span)
        return &site->state;
    void *index;
    if (g_hash_table_lookup_extended(totals->by_label, &key, NULL, &index))
        return site_table_select(&totals->sites, GPOINTER_TO_UINT(index));
    g_hash_table_insert(totals->by_label, g_memdup2(&key, sizeof key),
                        GUINT_TO_POINTER(site_table_count(&totals->sites)));
    site = site_table_add(&totals->sites, stack);
    site->label = label;
    return &site->state;
}

static struct site_state *labelled_site(struct site_totals *totals, uint32_t stack, uint32_t thread,
                                        const struct span *span)
{
    return site_with_label(totals, stack, (struct site_label){thread, span ? span->name : NO_ID});
}

static inline void prepare_to_change(struct site_totals *totals, struct site_state *site)
{
    if (site->saved_at == totals->peak_number)
        return;
    site->saved_at = totals->peak_number;
    site->at_peak = site->held;
    if (G_UNLIKELY(totals->allocated_by_peak))
        *array_slot(totals->allocated_by_peak, struct amount, index_of(totals, site)) =
            site->allocated;
}

static void add_remnant(struct site_totals *totals, struct site_state *site, uint64_t run,
                        struct amount amount)
{
    unsigned index = index_of(totals, site);
    GArray *last_remnants = array_with_index(totals->last_remnants, site_totals_count(totals));
    unsigned *last_number = &g_array_index(last_remnants, unsigned, index);
    GArray *remnants = totals->remnants;
    if (*last_number && *last_number <= remnants->len) {
        struct remnant *last = &g_array_index(remnants, struct remnant, *last_number - 1);
        if (last->run == run && last->site == index) {
            amount_add(&last->amount, amount);
            return;
        }
    }
    /* Only the last run to have a death is asked for. */
    if (run != STILL_RUNNING && remnants->len >= MOST_REMNANTS_OF_DEATHS &&
        g_array_index(remnants, struct remnant, remnants->len / 2).run != run)
        g_array_remove_range(remnants, 0, remnants->len / 2);
    struct remnant added = {run, index, amount};
    g_array_append_val(remnants, added);
    *last_number = remnants->len;
}

static void count_left_over(struct site_totals *totals, struct site_state *site,
                            struct amount amount, struct holder holder)
{
    amount_add(&site->left_over, amount);
    const struct process *process = trace_process(totals->trace, holder.process);
    if (holder.runs)
        add_remnant(totals, site, STILL_RUNNING, amount);
    else if (process_died(process))
        add_remnant(totals, site, run_key_of(totals->trace, process), amount);
}

void site_totals_add_left_over(struct site_totals *totals, struct site site, struct holder holder)
{
    count_left_over(totals, site_table_get(&totals->sites, site.stack), site.amount, holder);
}

static inline void count_removal(struct site_totals *totals, struct site_state *site,
                                 const struct step *step)
{
    prepare_to_change(totals, site);
    amount_subtract(&site->held, step->removed);
    if (G_UNLIKELY(step_is_left_over(step)))
        count_left_over(totals, site, step->removed, holder_of(step));
}

static inline void count_addition(struct site_totals *totals, struct site_state *site,
                                  const struct step *step)
{
    prepare_to_change(totals, site);
    amount_add(&site->held, step->added);
    if (step->flags & STEP_SHOWN)
        amount_add(&site->allocated, step->added);
    size_range_take_step(&site->sizes, step);
    totals->peak_number += (step->flags & totals->peak_flag) != 0;
}

static inline void count_steps(struct site_totals *totals, const struct step *steps, size_t count,
                               enum step_flag adds, enum step_flag removes)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & removes)
            count_removal(totals, site_table_get(&totals->sites, step->released.stack), step);
        if (step->flags & adds)
            count_addition(totals, site_table_get(&totals->sites, step->event->stack), step);
    }
    totals->peak_number += (steps->flags & STEP_OPENS_WINDOW) != 0;
}

void site_totals_count_blocks(void *state, const struct step *steps, size_t count)
{
    count_steps(state, steps, count, STEP_ADDS_BLOCK, STEP_REMOVES_BLOCK);
}

static void count_labelled(void *state, const struct step *steps, size_t count)
{
    struct site_totals *totals = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct block *block = &step->released;
        const struct event *event = step->event;
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(totals,
                          labelled_site(totals, block->stack, block->thread, step->released_span),
                          step);
        if (step->flags & STEP_ADDS_BLOCK)
            count_addition(totals, labelled_site(totals, event->stack, event->thread, step->span),
                           step);
    }
    totals->peak_number += (steps->flags & STEP_OPENS_WINDOW) != 0;
}

static void count_mappings(void *state, const struct step *steps, size_t count)
{
    count_steps(state, steps, count, STEP_ADDS_MAPPING, STEP_REMOVES_MAPPING);
}

struct site_totals *site_totals_new_unconnected(const struct trace *trace)
{
    struct site_totals *totals = g_new0(struct site_totals, 1);
    totals->trace = trace;
    totals->peak_flag = STEP_PEAK_OF_PROCESS;
    totals->remnants = g_array_new(false, false, sizeof(struct remnant));
    totals->last_remnants = g_array_new(false, true, sizeof(unsigned));
    totals->in_scope = g_array_new(false, true, sizeof(struct amount));
    empty_sites(totals);
    return totals;
}

void site_totals_keep_allocated_by_peak(struct site_totals *totals)
{
    g_assert(!totals->by_label && !site_totals_count(totals));
    totals->allocated_by_peak = g_array_new(false, true, sizeof(struct amount));
}

struct site_totals *site_totals_new_owned(struct owner *owner, const struct trace *trace)
{
    return own(owner, site_totals_new_unconnected(trace), (GDestroyNotify)site_totals_free);
}

struct site_totals *site_totals_copy_unconnected(const struct site_totals *whole)
{
    struct site_totals *copy = site_totals_new_unconnected(whole->trace);
    copy->peak_number = whole->peak_number;
    for (unsigned i = 0; i < site_totals_count(whole); i++)
        memcpy(site_table_add(&copy->sites, site_table_stack_at(&whole->sites, i)),
               site_table_at(&whole->sites, i), sizeof(struct site_state));
    return copy;
}

static struct site_state *heir_of_site(struct site_totals *totals, const struct merge *merge,
                                       const struct site_table *old, unsigned index)
{
    const struct labelled_site *part = site_table_at(old, index);
    struct site_label label = {merge->thread_heirs[part->label.thread], part->label.span};
    return site_with_label(totals, site_table_stack_at(old, index), label);
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct site_totals *totals = state;
    struct site_table old = totals->sites;
    empty_sites(totals);
    g_hash_table_remove_all(totals->by_label);
    for (unsigned i = 0; i < site_table_count(&old); i++) {
        struct site_state *part = site_table_at(&old, i);
        struct site_state *sum = heir_of_site(totals, merge, &old, i);
        prepare_to_change(totals, part);
        prepare_to_change(totals, sum);
        amount_add(&sum->held, part->held);
        amount_add(&sum->allocated, part->allocated);
        amount_add(&sum->at_peak, part->at_peak);
        amount_add(&sum->left_over, part->left_over);
        size_range_widen(&sum->sizes, part->sizes);
    }
    g_autoptr(GArray) remnants = totals->remnants;
    totals->remnants = g_array_new(false, false, sizeof(struct remnant));
    FOR_EACH (const struct remnant, each, remnants)
        add_remnant(totals, heir_of_site(totals, merge, &old, each->site), each->run, each->amount);
    site_table_clear(&old);
}

struct site_totals *site_totals_new(struct stream *stream, enum site_memory memory)
{
    struct site_totals *totals = site_totals_new_owned(stream_owner(stream), stream_trace(stream));
    totals->peak_flag = STEP_PEAK_OF_ALL;
    if (memory == SITES_OF_HEAP_LABELLED) {
        totals->by_label = g_hash_table_new_full(hash_two_words, same_two_words, g_free, NULL);
        site_table_clear(&totals->sites);
        empty_sites(totals);
        stream_follow_spans(stream, &(struct span_observer){.needs_released_span = true});
        stream_follow_merges(stream, follow_merge, totals);
    }
    static step_consumer *const counters[] = {
        [SITES_OF_HEAP] = site_totals_count_blocks,
        [SITES_OF_HEAP_LABELLED] = count_labelled,
        [SITES_OF_MAPPINGS] = count_mappings,
        [SITES_OF_SINGLE_CALLS] = site_totals_count_blocks,
    };
    stream_add_consumer_of(stream,
                           memory == SITES_OF_SINGLE_CALLS ? OF_SINGLE_CALLS : OF_HEAP_BY_STACK,
                           counters[memory], totals);
    return totals;
}

void site_totals_free(struct site_totals *totals)
{
    site_table_clear(&totals->sites);
    g_clear_pointer(&totals->by_label, g_hash_table_unref);
    g_array_unref(totals->remnants);
    g_array_unref(totals->last_remnants);
    g_array_unref(totals->in_scope);
    g_clear_pointer(&totals->allocated_by_peak, g_array_unref);
    g_free(totals);
}

void site_totals_set_scope(struct site_totals *totals, const struct live_scope *scope)
{
    /* This needs no remnants, which a digest does not have. */
    enum live_of of = scope->left_out ? scope->of : LIVE_OF_ALL;
    struct amount *in_scope =
        (struct amount *)g_array_set_size(totals->in_scope, site_totals_count(totals))->data;
    for (unsigned i = 0; i < site_totals_count(totals); i++) {
        const struct site_state *site = site_table_at(&totals->sites, i);
        in_scope[i] = of == LIVE_OF_KILLED ? (struct amount){0} : site->held;
        if (of == LIVE_OF_ALL)
            amount_add(&in_scope[i], site->left_over);
    }
    uint64_t run = of == LIVE_OF_KILLED ? scope->victims_run : STILL_RUNNING;
    for (guint i = 0; of != LIVE_OF_ALL && i < totals->remnants->len; i++) {
        const struct remnant *remnant = &g_array_index(totals->remnants, struct remnant, i);
        if (remnant->run == run)
            amount_add(&in_scope[remnant->site], remnant->amount);
    }
}

static struct amount amount_in(const GArray *column, unsigned index)
{
    return index < column->len ? g_array_index(column, struct amount, index) : (struct amount){0};
}

static inline struct amount measure_site(const struct site_totals *totals,
                                         const struct site_state *site, enum site_measure measure)
{
    if (measure == SITE_IN_SCOPE)
        return amount_in(totals->in_scope, index_of(totals, site));
    bool was_saved = site->saved_at == totals->peak_number;
    if (measure == SITE_ALLOCATED_BY_PEAK && was_saved)
        return amount_in(totals->allocated_by_peak, index_of(totals, site));
    if (measure == SITE_ALLOCATED || measure == SITE_ALLOCATED_BY_PEAK)
        return site->allocated;
    struct amount amount = measure == SITE_AT_PEAK && was_saved ? site->at_peak : site->held;
    if (measure == SITE_LIVE)
        amount_add(&amount, site->left_over);
    return amount;
}

struct site site_totals_at(const struct site_totals *totals, unsigned index,
                           enum site_measure measure)
{
    return (struct site){
        .stack = site_table_stack_at(&totals->sites, index),
        .amount = measure_site(totals, site_table_at(&totals->sites, index), measure),
    };
}

struct site_label site_totals_label_at(const struct site_totals *totals, unsigned index)
{
    g_assert(totals->by_label);
    return ((const struct labelled_site *)site_table_at(&totals->sites, index))->label;
}

struct amount site_totals_sum(const struct site_totals *totals, enum site_measure measure)
{
    struct amount sum = {0};
    for (unsigned i = 0; i < site_totals_count(totals); i++)
        amount_add(&sum, site_totals_at(totals, i, measure).amount);
    return sum;
}

GArray *site_totals_list(const struct site_totals *totals, enum site_measure measure)
{
    GArray *list = g_array_new(false, false, sizeof(struct site));
    for (unsigned i = 0; i < site_table_count(&totals->sites); i++) {
        struct site site = site_totals_at(totals, i, measure);
        if (site.amount.blocks)
            g_array_append_val(list, site);
    }
    return list;
}

struct amount site_totals_of(const struct site_totals *totals, uint32_t stack,
                             enum site_measure measure)
{
    g_assert(!totals->by_label);
    const struct site_state *site = site_table_find(&totals->sites, stack);
    return site ? measure_site(totals, site, measure) : (struct amount){0};
}

struct size_range site_totals_sizes_at(const struct site_totals *totals, unsigned index)
{
    return ((const struct site_state *)site_table_at(&totals->sites, index))->sizes;
}

uint32_t *site_totals_least_sizes(const struct site_totals *totals)
{
    g_assert(!totals->by_label);
    uint32_t *sizes = g_new0(uint32_t, totals->trace->stacks.count);
    for (unsigned i = 0; i < site_totals_count(totals); i++) {
        struct size_range range = site_totals_sizes_at(totals, i);
        sizes[site_table_stack_at(&totals->sites, i)] = range.after_most ? MAX(range.least, 1) : 0;
    }
    return sizes;
}

unsigned site_totals_count(const struct site_totals *totals)
{
    return site_table_count(&totals->sites);
}

struct final_site site_totals_final_at(const struct site_totals *totals, unsigned index)
{
    const struct site_state *site = site_table_at(&totals->sites, index);
    return (struct final_site){
        site_table_stack_at(&totals->sites, index),
        site->sizes,
        {site->allocated, measure_site(totals, site, SITE_AT_PEAK), site->left_over},
    };
}

void site_totals_forget(struct site_totals *totals)
{
    g_assert(!totals->by_label);
    g_array_set_size(totals->in_scope, 0);
    g_array_set_size(totals->remnants, 0);
    site_table_clear(&totals->sites);
    empty_sites(totals);
}

void site_totals_set_final(struct site_totals *totals, const struct final_site *final)
{
    *(struct site_state *)site_table_get(&totals->sites, final->stack) = (struct site_state){
        .allocated = final->amounts[0],
        .saved_at = totals->peak_number,
        .sizes = final->sizes,
        .at_peak = final->amounts[1],
        .left_over = final->amounts[2],
    };
}
