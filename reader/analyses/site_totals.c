#include "reader/analyses/site_totals.h"

#include "reader/analyses/gauge.h"
#include "reader/analyses/site_table.h"

/* Copying every site at each new peak would be quadratic. Instead peaks are numbered, and a site
 * saves what it holds just before its first change after one. */
struct site_state {
    struct amount held, allocated;
    uint64_t saved_at; /* the number of the peak that `at_peak` is for */
    struct size_range sizes;
    struct amount at_peak, left_over;
};

struct site_totals {
    const struct trace *trace;
    struct site_table sites; /* struct site_state */
    struct gauge whole;
    uint64_t peak_number;
};

static inline struct site_state *site_to_change(struct site_totals *totals, uint32_t stack)
{
    struct site_state *site = site_table_get(&totals->sites, stack);
    if (site->saved_at != totals->peak_number) {
        site->saved_at = totals->peak_number;
        site->at_peak = site->held;
    }
    return site;
}

static inline void count_removal(struct site_totals *totals, const struct step *step,
                                 struct amount amount)
{
    struct site_state *site = site_to_change(totals, step->released.stack);
    amount_subtract(&site->held, amount);
    gauge_remove(&totals->whole, amount.bytes);
    if (step->flags & STEP_LEFT_OVER)
        amount_add(&site->left_over, amount);
}

static inline void count_addition(struct site_totals *totals, const struct step *step,
                                  struct amount amount, uint64_t size)
{
    struct site_state *site = site_to_change(totals, step->event->stack);
    amount_add(&site->held, amount);
    totals->peak_number += gauge_add(&totals->whole, amount.bytes, step->event->time_ns);
    if (step->flags & STEP_SHOWN)
        amount_add(&site->allocated, amount);
    uint32_t capped = (uint32_t)MIN(size, UINT32_MAX - 1);
    size_range_widen(&site->sizes, (struct size_range){capped, capped + 1});
}

static void open_window(struct site_totals *totals, uint64_t time_ns)
{
    gauge_forget_peak(&totals->whole, time_ns);
    totals->peak_number++;
}

void site_totals_count_blocks(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(state, step, amount_removed_by(step));
        if (step->flags & STEP_ADDS_BLOCK)
            count_addition(state, step, amount_added_by(step), step->event->block.size);
        if (G_UNLIKELY(step->flags & STEP_OPENS_WINDOW))
            open_window(state, step->event->time_ns);
    }
}

static void count_mappings(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        uint64_t size = step->event->mapping.size;
        if (step->flags & STEP_REMOVES_MAPPING) {
            count_removal(state, step, (struct amount){.bytes = step->released.size, .blocks = 1});
            site_to_change(state, step->released.stack)->held.blocks += step->remainders;
        }
        if (step->flags & STEP_ADDS_MAPPING)
            count_addition(state, step, (struct amount){.bytes = size, .blocks = 1}, size);
        if (step->flags & STEP_OPENS_WINDOW)
            open_window(state, step->event->time_ns);
    }
}

struct site_totals *site_totals_new_unconnected(const struct trace *trace)
{
    struct site_totals *totals = g_new0(struct site_totals, 1);
    totals->trace = trace;
    site_table_init(&totals->sites, sizeof(struct site_state));
    return totals;
}

struct site_totals *site_totals_new(struct stream *stream, enum site_memory memory)
{
    struct site_totals *totals = site_totals_new_unconnected(stream_trace(stream));
    stream_add_consumer(stream, memory == SITES_OF_HEAP ? site_totals_count_blocks : count_mappings,
                        totals);
    return totals;
}

void site_totals_free(struct site_totals *totals)
{
    site_table_clear(&totals->sites);
    g_free(totals);
}

static struct amount measure_site(const struct site_totals *totals, const struct site_state *site,
                                  enum site_measure measure)
{
    if (measure == SITE_ALLOCATED)
        return site->allocated;
    if (measure == SITE_AT_PEAK && site->saved_at == totals->peak_number)
        return site->at_peak;
    struct amount amount = site->held;
    if (measure == SITE_LIVE)
        amount_add(&amount, site->left_over);
    return amount;
}

GArray *site_totals_list(const struct site_totals *totals, enum site_measure measure)
{
    GArray *list = g_array_new(false, false, sizeof(struct site));
    for (unsigned i = 0; i < site_table_count(&totals->sites); i++) {
        struct site site = {
            .stack = site_table_stack_at(&totals->sites, i),
            .amount = measure_site(totals, site_table_at(&totals->sites, i), measure),
        };
        if (site.amount.blocks)
            g_array_append_val(list, site);
    }
    return list;
}

struct amount site_totals_of(const struct site_totals *totals, uint32_t stack,
                             enum site_measure measure)
{
    const struct site_state *site = site_table_find(&totals->sites, stack);
    return site ? measure_site(totals, site, measure) : (struct amount){0};
}

struct size_range *site_totals_sizes(const struct site_totals *totals)
{
    struct size_range *sizes = g_new0(struct size_range, totals->trace->stacks.count);
    for (unsigned i = 0; i < site_table_count(&totals->sites); i++) {
        const struct site_state *site = site_table_at(&totals->sites, i);
        sizes[site_table_stack_at(&totals->sites, i)] = site->sizes;
    }
    return sizes;
}

unsigned site_totals_count(const struct site_totals *totals)
{
    return site_table_count(&totals->sites);
}
