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

static inline struct followed_process *process_of(const struct annotator *annotator, uint32_t id)
{
    return g_ptr_array_index(annotator->processes, id);
}

static inline bool is_running(const struct followed_process *process)
{
    return process->blocks.buckets != NULL;
}

static inline struct block block_of(const struct event *event, bool selected)
{
    return (struct block){
        .address = event->block.address,
        .size = event->block.size,
        .time_ns = event->time_ns,
        .stack = event->stack,
        .thread = event->thread,
        .selected = selected,
    };
}
