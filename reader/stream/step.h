/* What the stream hands to analyses: an event, and what it means under the filters.
 *
 * Two questions are kept apart. "Which calls were made?" is answered by the steps that are shown.
 * "What is on the heap?" is answered by the steps that add and remove, shown or not: a block from
 * before --from is still there, and one that another thread freed is gone. Every block or mapping
 * that is added is later removed, at the latest when the stream ends. An allocation that the
 * filters leave out has a step without flags, since it still comes between its thread's others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "reader/model/estimate.h"
#include "reader/model/event.h"

/* A heap block or a range of mapped memory, and the call that made it. */
struct block {
    uint64_t address;
    uint64_t size;
    uint64_t time_ns;
    uint32_t stack;
    uint32_t thread : 26;
    uint32_t sample_level : 4; /* 0 if it is no sample */
    bool is_estimate : 1;      /* it stands for other blocks too */
    bool selected : 1;         /* by the filters */
};

enum step_flag {
    /* The event passes the filters. Of the steps of one event, only the last can be shown. */
    STEP_SHOWN = 1 << 0,

    /* What a shown event counts as. A realloc is both. */
    STEP_ALLOCATION = 1 << 1,
    STEP_FREE = 1 << 2,

    /* What is known of the block that a shown event frees. None is set if its allocation may
     * have been lost. */
    STEP_MATCHED = 1 << 3, /* it is `released` */
    STEP_UNMATCHED = 1 << 4,
    STEP_INHERITED = 1 << 5,

    /* Changes to the selected memory. In a step that does both, the removal comes first. */
    STEP_ADDS_BLOCK = 1 << 6,      /* the event's */
    STEP_REMOVES_BLOCK = 1 << 7,   /* `released` */
    STEP_ADDS_MAPPING = 1 << 8,    /* the event's, which is anonymous */
    STEP_REMOVES_MAPPING = 1 << 9, /* `released`, which may be a part of what was added */

    /* What is removed was still held when its process, the window or the stream ended. */
    STEP_LEFT_OVER = 1 << 10,

    /* --from is reached, so peaks start again. It is alone in its batch, and only its
     * event's time has a meaning. */
    STEP_OPENS_WINDOW = 1 << 11,

    /* The event's block stands for other blocks too. */
    STEP_ADDS_ESTIMATE = 1 << 12,
};

struct step {
    const struct event *event;
    struct block released;
    unsigned flags; /* enum step_flag */
    union {
        unsigned remainders; /* with STEP_REMOVES_MAPPING: the 0 to 2 ranges that are left of it */
        uint32_t sample_bytes; /* with an estimate: its process's */
    };
};

static inline uint64_t step_sample_interval(const struct step *step, unsigned level)
{
    return (uint64_t)step->sample_bytes << (level - 1);
}

/* What the event's block, and the released one, count as. */
static inline struct amount step_acquired(const struct step *step)
{
    const struct event *event = step->event;
    if (__builtin_expect(!(step->flags & STEP_ADDS_ESTIMATE), 1))
        return (struct amount){event->block.size, 1};
    return sample_stands_for(event->block.size,
                             step_sample_interval(step, event_sample_level(event)), event->time_ns);
}

static inline struct amount step_released(const struct step *step)
{
    const struct block *block = &step->released;
    if (__builtin_expect(!block->is_estimate, 1))
        return (struct amount){block->size, 1};
    return sample_stands_for(block->size, step_sample_interval(step, block->sample_level),
                             block->time_ns);
}

/* Takes a batch, which is never empty and lasts only until it returns. */
typedef void step_consumer(void *state, const struct step *steps, size_t count);
