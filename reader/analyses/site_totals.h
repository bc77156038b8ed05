/* The one table of totals by stack: of the heap or of mapped memory, with or without labels. */
#pragma once

#include "reader/analyses/amount.h"
#include "reader/analyses/live_scope.h"
#include "reader/stream/stream.h"

enum site_measure {
    SITE_ALLOCATED,         /* within the window */
    SITE_AT_PEAK,           /* when the whole first reached its peak; these add up to that */
    SITE_HELD,              /* now: what has ended holds nothing, nor does a finished stream */
    SITE_LIVE,              /* held now, or left over at the end */
    SITE_ALLOCATED_BY_PEAK, /* only after site_totals_keep_allocated_by_peak() */
    SITE_IN_SCOPE,          /* the part of SITE_LIVE that site_totals_set_scope() last picked */
};

enum site_memory {
    SITES_OF_HEAP,
    SITES_OF_HEAP_LABELLED, /* a stack has a site for each struct site_label */
    SITES_OF_MAPPINGS,
    SITES_OF_SINGLE_CALLS, /* the heap, without what only a ledger knows */
};

/* Who allocated. */
struct site_label {
    uint32_t thread;
    uint32_t span; /* the name of the innermost one, or NO_ID */
};

/* Becomes a consumer of the stream, which owns it. */
struct site_totals *site_totals_new(struct stream *stream, enum site_memory memory);

/* For a part of the heap: the caller passes on the steps, with the totals as the state. The peak is
 * that of their process. */
struct site_totals *site_totals_new_unconnected(const struct trace *trace);
struct site_totals *site_totals_new_owned(struct owner *owner, const struct trace *trace);
step_consumer site_totals_count_blocks;
void site_totals_free(struct site_totals *totals); /* of those that have no owner */

/* Call before the first step. */
void site_totals_keep_allocated_by_peak(struct site_totals *totals);

/* The process that left something over. */
struct holder {
    uint32_t process;
    bool runs; /* it was the stream that ended */
};

static inline struct holder holder_of(const struct step *left_over)
{
    return (struct holder){left_over->event->process, left_over->cause == CAUSE_STREAM_END};
}

/* For unconnected totals of some other measure of what is left over, so that it has a scope too. */
void site_totals_add_left_over(struct site_totals *totals, struct site site, struct holder holder);

/* As site_totals_new_unconnected(), starting from the heap's totals while they are still those of a
 * single process. */
struct site_totals *site_totals_copy_unconnected(const struct site_totals *whole);

/* It holds until the next step. */
void site_totals_set_scope(struct site_totals *totals, const struct live_scope *scope);

/* A new array of struct site: those that have anything by this measure, in no order. */
GArray *site_totals_list(const struct site_totals *totals, enum site_measure measure);

/* The sites in the order of their first blocks. `index` is below site_totals_count(). */
struct site site_totals_at(const struct site_totals *totals, unsigned index,
                           enum site_measure measure);
struct site_label site_totals_label_at(const struct site_totals *totals, unsigned index);

struct amount site_totals_sum(const struct site_totals *totals, enum site_measure measure);

/* Only without labels. */
struct amount site_totals_of(const struct site_totals *totals, uint32_t stack,
                             enum site_measure measure);

/* The sizes that were asked for. Larger ones count as UINT32_MAX - 1; all zero is no block. */
struct size_range {
    uint32_t least, after_most;
};

struct size_range site_totals_sizes_at(const struct site_totals *totals, unsigned index);

/* A new array with the least size of each stack of the trace: at least 1, or 0 if it has none. */
uint32_t *site_totals_least_sizes(const struct site_totals *totals);

/* All that an unlabelled site keeps once the stream has finished, but SITE_ALLOCATED_BY_PEAK. */
enum { FINAL_MEASURES = 3 };

struct final_site {
    uint32_t stack;
    struct size_range sizes;
    struct amount amounts[FINAL_MEASURES]; /* allocated, at the peak, and left over */
};

struct final_site site_totals_final_at(const struct site_totals *totals, unsigned index);

/* To replace what a finished stream has given: forget every site, and then set each. */
void site_totals_forget(struct site_totals *totals);
void site_totals_set_final(struct site_totals *totals, const struct final_site *final);

/* How many sites have allocated so far. */
unsigned site_totals_count(const struct site_totals *totals);

static inline void size_range_widen(struct size_range *range, struct size_range other)
{
    if (!other.after_most)
        return;
    range->least = range->after_most ? MIN(range->least, other.least) : other.least;
    range->after_most = MAX(range->after_most, other.after_most);
}

/* For a step that adds a block. */
static inline void size_range_take_step(struct size_range *range, const struct step *step)
{
    uint32_t capped = (uint32_t)MIN(step->event->block.size, UINT32_MAX - 1);
    if (G_LIKELY(step_has_size(step)))
        size_range_widen(range, (struct size_range){capped, capped + 1});
}
