/* One block from its allocation to its end. */
#pragma once

#include "reader/stream/stream.h"

struct block_life {
    struct block block;
    uint64_t end_ns;
    uint32_t end_stack;
    uint32_t end_thread : 26;
    uint32_t end_cause : 6; /* enum step_cause; the others hold only for CAUSE_CALL */
};

/* Of the step's `released`. */
static inline struct block_life block_life_ended_by(const struct step *step)
{
    const struct event *event = step->event;
    return (struct block_life){step->released, event->time_ns, event->stack, event->thread,
                               step->cause};
}

/* The address that a step with STEP_FREE frees. */
static inline uint64_t step_freed_address(const struct step *step)
{
    const struct event *event = step->event;
    return event->kind == EVENT_REALLOC ? event->block.old_address : event->block.address;
}

/* It frees an address at which no block is known. */
static inline bool step_is_stray_free(const struct step *step)
{
    return (step->flags & (STEP_FREE | STEP_MATCHED)) == STEP_FREE && step_freed_address(step);
}

/* The step removes a sample only for it to be added again, so its life goes on. A ring that has
 * lost events lists its samples, at their births and at its end, beside those of their events that
 * it still has. What is listed at the end bears that time, and not that of its birth. */
static inline bool step_sets_sample_aside(const struct stream *stream, const struct step *step)
{
    const struct block *block = &step->released;
    const struct event *event = step->event;
    if (G_LIKELY(!block->sample_level || step->cause == CAUSE_CALL))
        return false;
    if (step->cause == CAUSE_ADDRESS_REUSED) /* its listing gives way to its own event */
        return block->is_estimate && block->stack == event->stack &&
               block->size == event->block.size;
    return step_is_reestimate(step) &&
           stream_process_trust(stream, event->process).gaps & GAP_SAMPLED;
}

static inline bool is_same_sample(const struct block *a, const struct block *b)
{
    return a->address == b->address && a->size == b->size && a->stack == b->stack &&
           a->thread == b->thread && a->sample_level && b->sample_level;
}

/* Under 1 us, under 10 us, and so on; the last is 10 s or more. */
enum { LIFETIME_DECADES = 9 };

static inline unsigned lifetime_decade(uint64_t ns)
{
    unsigned decade = 0;
    for (uint64_t limit = 1000; ns >= limit && decade < LIFETIME_DECADES - 1; limit *= 10)
        decade++;
    return decade;
}
