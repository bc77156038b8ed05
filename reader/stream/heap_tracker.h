/* The stream's inner half: it follows each process's memory, and makes the steps. The outer half,
 * in stream.c, decides what is when. */
#pragma once

#include "reader/stream/ledger_steps.h"
#include "reader/stream/live_blocks.h"
#include "reader/stream/mappings.h"
#include "reader/stream/stream.h"

/* RSS without what is shared with older processes. Where that is a guess, it may be all or none. */
struct own_rss {
    uint64_t bytes, least_bytes, most_bytes;
};

struct followed_process {
    const struct process *known; /* NULL while its id is free */
    bool taken;                  /* by the filter; if not, it has no tables */
    bool forked;                 /* so it holds blocks that it was not seen to allocate */
    enum trace_mode mode;
    struct coverage coverage;
    struct trust summed_trust, summed_heap_trust; /* only of a sum: the worst of its parts' */
    uint64_t unknown_frees;
    struct memory_gauges memory;
    struct own_rss own_rss;
    struct live_blocks blocks;
    struct mappings mappings;
};

struct followed_thread {
    bool seen, taken;
    bool seen_past_window;
};

struct follower {
    merge_follower *follow;
    void *state;
};

struct tree_rss {
    struct own_rss sum;
    struct gauge least, most; /* the tree's RSS lies between these */
    const struct followed_process *largest;
    uint64_t largest_bytes;
};

struct heap_tracker {
    struct trace *trace;
    struct filter *filter;
    bool in_window;
    struct memory_gauges memory; /* the sum of the processes' */
    struct tree_rss tree_rss;
    struct rss_splits rss_splits;
    unsigned running_processes;
    uint64_t reuses_seen; /* of the trace's process ids */
    GPtrArray *processes; /* struct followed_process, by id */
    GArray *threads;      /* struct followed_thread, by id */
    GArray *consumers;    /* struct consumer */
    GArray *followers;    /* struct follower */
    struct spans *spans;  /* NULL unless they are followed */

    struct ledger_steps *ledger; /* NULL until a process has one */

    size_t step_count;
    struct step steps[STREAM_BATCH];
    struct event rewritten[STREAM_BATCH]; /* for the step with the same index, if it needs one */
};

/* `heap_tracker` starts as zeros. */
void heap_tracker_init(struct heap_tracker *heap_tracker, struct trace *trace,
                       struct filter *filter, bool in_window);
void heap_tracker_clear(struct heap_tracker *heap_tracker);

/* Makes room for the processes and threads that the trace has gained. */
void heap_tracker_catch_up(struct heap_tracker *heap_tracker);

/* Each has delivered its steps when it returns. `count` is at least 1. */
void heap_tracker_take(struct heap_tracker *heap_tracker, const struct event *events, size_t count);
void heap_tracker_open_window(struct heap_tracker *heap_tracker, uint64_t time_ns);
void heap_tracker_finish(struct heap_tracker *heap_tracker, uint64_t time_ns);

/* For events after the window, which can still report that some within it were lost. */
void heap_tracker_search_for_loss(struct heap_tracker *heap_tracker, const struct event *events,
                                  size_t count);

/* The parts of heap_tracker_take(): making the steps of any event, and handing on those made. */
void heap_tracker_take_one(struct heap_tracker *heap_tracker, const struct event *event);
void heap_tracker_deliver(struct heap_tracker *heap_tracker);

/* Completes a step whose flags and `released` are final: its amounts, levels and peaks. `added` is
 * the block of STEP_ADDS_BLOCK. Call it before making the next step, which may deliver this one. */
void heap_tracker_move_heap(struct heap_tracker *heap_tracker, struct followed_process *process,
                            struct step *step, const struct block *added);

/* Makes the step for a block that goes without a call to free it, if the block is selected. */
void heap_tracker_drop_block(struct heap_tracker *heap_tracker, const struct event *event,
                             enum step_cause cause, const struct block *block);

/* heap_tracker_rss.c: completes the step of a sample of RSS, or of a process's end. */
void heap_tracker_set_rss(struct heap_tracker *heap_tracker, struct followed_process *process,
                          struct step *step);

/* heap_tracker_merge.c: tells the followers, and then frees the merged ids. */
void heap_tracker_merge(struct heap_tracker *heap_tracker, const struct merge *merge);

/* heap_tracker_samples.c */
void heap_tracker_keep_only_samples(struct heap_tracker *heap_tracker,
                                    struct followed_process *process, const struct event *change);
void heap_tracker_take_live_sample(struct heap_tracker *heap_tracker,
                                   struct followed_process *process, const struct event *event,
                                   bool thread_taken);

static inline struct followed_process *process_of(const struct heap_tracker *heap_tracker,
                                                  uint32_t id)
{
    return g_ptr_array_index(heap_tracker->processes, id);
}

static inline bool is_running(const struct followed_process *process)
{
    return process->blocks.buckets != NULL;
}

/* Field by field: GCC would build a literal on the stack, and stall on reading it back whole. */
static inline void fill_block(struct block *block, const struct event *event, bool selected,
                              bool is_estimate)
{
    uint32_t thread = event->thread;
    unsigned sample_level = event_sample_level(event);
    block->address = event->block.address;
    block->size = event->block.size;
    block->time_ns = event->time_ns;
    block->stack = event->stack;
    block->thread = thread;
    block->sample_level = sample_level;
    block->is_estimate = is_estimate;
    block->selected = selected;
}

static inline bool has_been_sampled(const struct followed_process *process)
{
    return process->coverage.modes & 1U << MODE_SAMPLED;
}

/* A step that changes nothing yet. */
static inline struct step *add_step(struct heap_tracker *heap_tracker, const struct event *event,
                                    enum step_cause cause, unsigned flags)
{
    if (G_UNLIKELY(heap_tracker->step_count == STREAM_BATCH))
        heap_tracker_deliver(heap_tracker);
    struct step *step = &heap_tracker->steps[heap_tracker->step_count++];
    step->event = event;
    step->flags = (uint16_t)flags;
    step->cause = cause;
    step->added = step->removed = (struct amount){0};
    return step;
}

/* Gives the step a copy of its event, which lasts as long as it does and may be changed. */
static inline struct event *rewrite_event(struct heap_tracker *heap_tracker, struct step *step)
{
    struct event *copy = &heap_tracker->rewritten[step - heap_tracker->steps];
    *copy = *step->event;
    step->event = copy;
    return copy;
}

static inline void move_level(struct gauge *of_process, struct gauge *of_all, uint64_t change,
                              struct step *step)
{
    move_gauges(of_process, of_all, change, step, step->event->time_ns);
}

static inline bool is_wanted(const struct heap_tracker *heap_tracker, uint64_t address,
                             uint64_t size, uint32_t stack)
{
    struct filter *filter = heap_tracker->filter;
    if (!filter->selects_blocks)
        return true;
    if (!filter_takes_range(filter, address, size))
        return false;
    filter->found_address = true;
    return filter_takes_block(filter, size, stack);
}
