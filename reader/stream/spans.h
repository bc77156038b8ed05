/* Pairs the beginnings and ends of spans, and knows which span and task each thread is in.
 *
 * Spans nest within a task, and follow it from thread to thread. Outside any task, they nest within
 * their thread. Wherever events may be missing, the spans that could be affected are ended as cut,
 * so that none is ever paired with another's end. Its memory grows with the open spans, and on
 * request with the live blocks from within spans.
 *
 * It needs no stream, so that the cursor library links no filter, and so no symbol lookup. */
#pragma once

#include "reader/model/payload.h"
#include "reader/stream/merge.h"
#include "reader/stream/step.h"

/* Unless it is SPAN_WHOLE, the span's duration is not known. */
enum span_cut {
    SPAN_WHOLE,
    SPAN_CUT_BY_LOSS,
    SPAN_CUT_BY_PAUSE,
    SPAN_NO_BEGINNING, /* an end with nothing to pair it with; begin_ns is end_ns */
    SPAN_NO_END,       /* the span around it, its thread or its process ended first */
    SPAN_STILL_OPEN,   /* when the stream or the window ended */
};

struct span {
    uint64_t id; /* counts the spans of the stream, from 1 */
    uint32_t name;
    uint32_t process;
    uint32_t thread;           /* where it began */
    uint64_t task;             /* or 0 */
    const struct span *parent; /* the one around it, which outlasts it; or NULL */
    uint32_t depth;            /* 0 without a parent */
    uint64_t begin_ns;
    bool shown;                    /* its beginning or its end passes the filters */
    struct payload *begin_payload; /* or NULL */
    bool has_context;
    struct span_context context;
    void *data;               /* for at most one of the observers; starts as NULL */
    GDestroyNotify free_data; /* or NULL */
    grefcount holders;        /* its being open, the spans within it, and their blocks */

    /* Allocations that pass the filters, those of the spans within it included. */
    uint64_t allocations, bytes_allocated;

    /* The rest is set at its end. */
    enum span_cut cut;
    uint32_t end_thread;
    uint64_t end_ns;                   /* of a cut span: when the cut was found */
    const struct payload *end_payload; /* or NULL */
    bool counts_every_call;            /* false if sampled, only counted, or in an OCaml domain */
};

/* Any of these may be NULL. A span lasts while it is open, and while a step refers to it or to one
 * within it. Its payloads last only until `end` returns. */
struct span_observer {
    /* Not called for a span with SPAN_NO_BEGINNING. */
    void (*begin)(void *state, struct span *span);
    /* Called once for every span, inner ones first. */
    void (*end)(void *state, struct span *span);
    /* Called for every step, after the above: for a consumer that needs both in their order. */
    void (*step)(void *state, const struct step *step);
    void *state;
    bool needs_only_spans;    /* so `step` is not called until the trace has user events */
    bool needs_released_span; /* of steps, which costs a table of blocks */
};

/* With a stream, use stream_follow_spans() instead of these. */
struct spans *spans_new(const struct trace *trace);
void spans_add_observer(struct spans *spans, const struct span_observer *observer);

/* Gives the steps their spans and tasks, which last until the next call. */
void spans_take(struct spans *spans, struct step *steps, size_t count);

/* The span in which a live block was allocated; NULL if none is known. */
const struct span *spans_at_birth(struct spans *spans, uint32_t process, uint64_t address);

/* Sets `marks`, by thread, for those on which a task began a span that is still open. */
void spans_mark_threads_of_tasks(const struct spans *spans, bool *marks);

/* Ends the spans that the merged threads left open outside any task. */
void spans_follow_merge(struct spans *spans, const struct merge *merge);

/* Ends the spans that are still open. */
void spans_finish(struct spans *spans, uint64_t time_ns);

/* It calls no observer, so they may be gone. */
void spans_free(struct spans *spans);

/* The time from beginning to end by the program's own clock. False if that was not read at both. */
bool span_own_duration(const struct span *span, uint64_t *ns);

/* "loss", "pause", "no_beginning", "no_end", "still_open", or NULL for SPAN_WHOLE. */
const char *span_cut_name(enum span_cut cut);
