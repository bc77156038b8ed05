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

#include "reader/model/ledger.h"
#include "reader/model/process.h"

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

    STEP_SETS_RSS = 1 << 10,

    /* --from is reached, so peaks start again. It is alone in its batch, and only its
     * event's time has a meaning. */
    STEP_OPENS_WINDOW = 1 << 11,

    /* The event's block stands for other blocks too. */
    STEP_ADDS_ESTIMATE = 1 << 12,

    /* The step's `levels` are higher than any before them in the window. */
    STEP_PEAK_OF_PROCESS = 1 << 13,
    STEP_PEAK_OF_ALL = 1 << 14,

    STEP_CHANGES_HEAP = STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK,
    STEP_CHANGES_MAPPED = STEP_ADDS_MAPPING | STEP_REMOVES_MAPPING,
};

/* Why memory came or went. Only with CAUSE_CALL did the step's thread do it, at the step's time. */
enum step_cause {
    CAUSE_CALL,           /* the event itself; also for a step that changes nothing */
    CAUSE_ADDRESS_REUSED, /* the block was freed unseen, at some time before */

    /* The program did nothing: exact blocks give way to the estimates that stand for them. All the
     * removals come first, so the heap dips, and passes no peak that it never had. */
    CAUSE_MODE_CHANGE,  /* an added block was there before, and `released` describes it too */
    CAUSE_LIVE_SAMPLES, /* see EVENT_LIVE_SAMPLE */

    /* A ledger says so, of many blocks and with no address or time of birth. Only consumers of the
     * heap get these. The changes of one moment come falls first. Its calls come as blocks that are
     * added, shown, and removed in the next step, and move no level. Its frees remove nothing. */
    CAUSE_LEDGER,

    /* It was never freed. */
    CAUSE_END_BEFORE_WINDOW, /* of its process */
    CAUSE_PROCESS_END,
    CAUSE_STREAM_END, /* or the window's; the event has only a time and a process */
};

/* Bytes of the kind of memory that a step changes (heap, mapped or resident), after the change. */
struct step_levels {
    uint64_t process, all;
};

struct span;

/* Totals by stack need no address and no kind of event: `added` is blocks of event->block.size from
 * event->stack, and `removed` is blocks of released.size from released.stack. */
struct step {
    const struct event *event;
    uint16_t flags; /* enum step_flag */
    uint16_t cause; /* enum step_cause */

    /* Zero without their flags. A sample counts as all that it stands for, so `blocks` may be more
     * than 1. Of mappings, removed.blocks is how many fewer there are: -1 if one was cut in two. */
    struct amount added, removed;
    struct step_levels levels; /* only with a flag that adds, removes or sets */
    struct block released;     /* only with a flag that names it */

    /* NULL and 0 if there is none, or without stream_follow_spans(). */
    const struct span *span;          /* the innermost at the event, or at an added block's birth */
    const struct span *released_span; /* the one in which the removed block was allocated */
    uint64_t task;                    /* running where the event happened */
};

/* What is removed was still held when its process, the window or the stream ended. */
static inline bool step_is_left_over(const struct step *step)
{
    return step->cause == CAUSE_PROCESS_END || step->cause == CAUSE_STREAM_END;
}

/* The step changes how the heap is known, and not the heap. */
static inline bool step_is_reestimate(const struct step *step)
{
    return step->cause == CAUSE_MODE_CHANGE || step->cause == CAUSE_LIVE_SAMPLES;
}

/* The program has freed `released`, so its life is over. */
static inline bool step_ends_life(const struct step *step)
{
    return step->flags & STEP_REMOVES_BLOCK &&
           (step->cause == CAUSE_CALL || step->cause == CAUSE_ADDRESS_REUSED);
}

/* The step is its event, and not a side effect of it or a mark of the stream's own. */
static inline bool step_is_direct(const struct step *step)
{
    return step->cause == CAUSE_CALL && !(step->flags & STEP_OPENS_WINDOW);
}

/* When the added block was allocated; 0 if that is unknown. */
static inline uint64_t step_birth_ns(const struct step *step)
{
    return step->cause == CAUSE_MODE_CHANGE || step->cause == CAUSE_LEDGER ? step->released.time_ns
                                                                           : step->event->time_ns;
}

/* Whether the added blocks are of the event's size, or of about that. */
static inline bool step_has_size(const struct step *step)
{
    return step->cause != CAUSE_LEDGER || !event_is(step->event, OF_LEDGER) ||
           !(step->event->flags & LEDGER_LACKS_SIZE);
}

/* The calls that were seen, with STEP_ALLOCATION and STEP_FREE: here a sample is only itself. */
static inline struct amount step_allocations(const struct step *step)
{
    bool is_exact = (step->flags & (STEP_ADDS_BLOCK | STEP_ADDS_ESTIMATE)) == STEP_ADDS_BLOCK;
    return __builtin_expect(is_exact, 1) ? step->added
                                         : (struct amount){step->event->block.size, 1};
}

static inline uint64_t step_frees(const struct step *step)
{
    if (__builtin_expect(step->cause == CAUSE_LEDGER, 0))
        return step->event->ledger.blocks;
    return step->removed.blocks > 1 && !step->released.is_estimate ? step->removed.blocks : 1;
}

/* What a block of this process counts as: the same when it comes and when it goes. */
static inline struct amount block_amount(const struct block *block, const struct process *process)
{
    if (!block->is_estimate)
        return (struct amount){block->size, 1};
    uint64_t interval = (uint64_t)process->sample_bytes << (block->sample_level - 1);
    return sample_stands_for(block->size, interval, block->time_ns);
}

/* Takes a batch, which is never empty and lasts only until it returns. */
typedef void step_consumer(void *state, const struct step *steps, size_t count);
