#include "reader/analyses/site_totals.h"

#include "reader/analyses/gauge.h"

/* Copying every site at each new peak would be quadratic. Instead peaks are numbered, and a site
 * saves what it holds just before its first change after one. */
struct site_state {
    struct amount held, allocated;
    uint64_t saved_at; /* the number of the peak that `at_peak` is for */
    struct amount at_peak, left_over;
    uint32_t stack;
};

struct site_totals {
    const struct trace *trace;
    GArray *numbers; /* uint32_t, by stack: 1 more than its index in `sites`, or 0 */
    GArray *sites;   /* struct site_state; few of the call tree's nodes allocate */
    struct gauge heap;
    uint64_t peak_number;
};

static inline struct site_state *site_to_change(struct site_totals *totals, uint32_t stack)
{
    uint32_t *number = &g_array_index(totals->numbers, uint32_t, stack);
    if (G_UNLIKELY(!*number)) {
        struct site_state fresh = {.stack = stack};
        *number = g_array_append_val(totals->sites, fresh)->len;
    }
    struct site_state *site = &g_array_index(totals->sites, struct site_state, *number - 1);
    if (site->saved_at != totals->peak_number) {
        site->saved_at = totals->peak_number;
        site->at_peak = site->held;
    }
    return site;
}

static inline void add_block(struct amount *amount, uint64_t size)
{
    amount->bytes += size;
    amount->blocks++;
}

static inline struct site_state *release(struct site_totals *totals, const struct step *step)
{
    struct site_state *site = site_to_change(totals, step->released.stack);
    site->held.bytes -= step->released.size;
    site->held.blocks--;
    gauge_remove(&totals->heap, step->released.size);
    if (step->flags & STEP_LEFT_OVER)
        add_block(&site->left_over, step->released.size);
    return site;
}

static inline void acquire(struct site_totals *totals, const struct step *step, uint64_t size)
{
    struct site_state *site = site_to_change(totals, step->event->stack);
    add_block(&site->held, size);
    totals->peak_number += gauge_add(&totals->heap, size, step->event->time_ns);
    if (step->flags & STEP_SHOWN)
        add_block(&site->allocated, size);
}

/* The step that opens the window comes in a batch of its own. */
static void begin_batch(struct site_totals *totals, const struct step *first)
{
    g_array_set_size(totals->numbers, totals->trace->stacks.count);
    if (first->flags & STEP_OPENS_WINDOW) {
        gauge_forget_peak(&totals->heap, first->event->time_ns);
        totals->peak_number++;
    }
}

static void count_blocks(void *totals, const struct step *steps, size_t count)
{
    begin_batch(totals, steps);
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_BLOCK)
            release(totals, step);
        if (step->flags & STEP_ADDS_BLOCK)
            acquire(totals, step, step->event->block.size);
    }
}

static void count_mappings(void *totals, const struct step *steps, size_t count)
{
    begin_batch(totals, steps);
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_MAPPING)
            release(totals, step)->held.blocks += step->remainders;
        if (step->flags & STEP_ADDS_MAPPING)
            acquire(totals, step, step->event->mapping.size);
    }
}

struct site_totals *site_totals_new(struct stream *stream, enum site_memory memory)
{
    struct site_totals *totals = g_new0(struct site_totals, 1);
    totals->trace = stream_trace(stream);
    totals->numbers = g_array_new(false, true, sizeof(uint32_t));
    totals->sites = g_array_new(false, false, sizeof(struct site_state));
    stream_add_consumer(stream, memory == SITES_OF_HEAP ? count_blocks : count_mappings, totals);
    return totals;
}

void site_totals_free(struct site_totals *totals)
{
    g_array_unref(totals->numbers);
    g_array_unref(totals->sites);
    g_free(totals);
}

static struct amount measure_site(const struct site_totals *totals, const struct site_state *site,
                                  enum site_measure measure)
{
    if (measure == SITE_ALLOCATED)
        return site->allocated;
    if (measure == SITE_AT_PEAK)
        return site->saved_at == totals->peak_number ? site->at_peak : site->held;
    return (struct amount){site->held.bytes + site->left_over.bytes,
                           site->held.blocks + site->left_over.blocks};
}

GArray *site_totals_list(const struct site_totals *totals, enum site_measure measure)
{
    GArray *list = g_array_new(false, false, sizeof(struct site));
    for (unsigned i = 0; i < totals->sites->len; i++) {
        const struct site_state *state = &g_array_index(totals->sites, struct site_state, i);
        struct site site = {state->stack, measure_site(totals, state, measure)};
        if (site.amount.blocks)
            g_array_append_val(list, site);
    }
    return list;
}
