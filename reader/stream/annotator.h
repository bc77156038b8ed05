/* The stream's inner half: it follows each process's memory, and makes the steps. The outer half,
 * in stream.c, decides what is when. */
#pragma once

#include "reader/stream/live_blocks.h"
#include "reader/stream/mappings.h"
#include "reader/stream/stream.h"

struct followed_process {
    bool taken; /* by the filter; if not, it has no tables */
    bool forked;
    enum trace_mode mode;
    struct coverage coverage;
    struct live_blocks blocks;
    struct mappings mappings;
};

struct followed_thread {
    bool seen, taken;
    bool seen_past_window;
};

struct consumer {
    step_consumer *consume;
    void *state;
};

struct annotator {
    struct trace *trace;
    struct filter *filter;
    bool in_window;
    bool has_estimates;
    unsigned running_processes;
    GPtrArray *processes; /* struct followed_process, by id */
    GArray *threads;      /* struct followed_thread, by id */
    GArray *consumers;    /* struct consumer */

    size_t step_count;
    struct step steps[STREAM_BATCH];
    struct event rewritten[STREAM_BATCH]; /* for the step with the same index, if it needs one */
};

void annotator_init(struct annotator *annotator, struct trace *trace, struct filter *filter,
                    bool in_window);
void annotator_clear(struct annotator *annotator);

/* Makes room for the processes and threads that the trace has gained. */
void annotator_catch_up(struct annotator *annotator);

/* Each has delivered its steps when it returns. `count` is at least 1. */
void annotator_take(struct annotator *annotator, const struct event *events, size_t count);
void annotator_open_window(struct annotator *annotator, uint64_t time_ns);
void annotator_finish(struct annotator *annotator, uint64_t time_ns);

/* For events after the window, which can still report that some within it were lost. */
void annotator_search_for_loss(struct annotator *annotator, const struct event *events,
                               size_t count);

/* The parts of annotator_take(): making the steps of any event, and handing on those made. */
void annotator_take_one(struct annotator *annotator, const struct event *event);
void annotator_deliver(struct annotator *annotator);

/* annotator_samples.c */
void annotator_keep_only_samples(struct annotator *annotator, struct followed_process *process,
                                 const struct event *cause);
void annotator_take_recall(struct annotator *annotator, struct followed_process *process,
                           const struct event *event, bool thread_taken);
void annotator_give_sample_intervals(struct annotator *annotator);

static inline struct followed_process *process_of(const struct annotator *annotator, uint32_t id)
{
    return g_ptr_array_index(annotator->processes, id);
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

static inline struct step *add_step(struct annotator *annotator, const struct event *event,
                                    unsigned flags)
{
    if (G_UNLIKELY(annotator->step_count == STREAM_BATCH))
        annotator_deliver(annotator);
    struct step *step = &annotator->steps[annotator->step_count++];
    step->event = event;
    step->flags = flags;
    return step;
}

static inline void add_removal(struct annotator *annotator, const struct event *event,
                               unsigned flags, const struct block *block)
{
    if (block->selected)
        add_step(annotator, event, flags)->released = *block;
}

static inline bool is_wanted(const struct annotator *annotator, uint64_t size, uint32_t stack)
{
    return !annotator->filter->selects_blocks || filter_takes_block(annotator->filter, size, stack);
}
