/* The pauses and totals of OCaml's garbage collector. It can be asked between any two batches.
 *
 * A pause is an outermost `major`, `stw_leader` or `interrupt_remote` phase of one domain. */
#pragma once

#include "reader/analyses/latency/histogram.h"
#include "reader/stream/stream.h"

struct domain_time {
    const struct thread *thread;
    uint64_t pauses, pause_ns;
    uint64_t observed_ns; /* the part of its life that the events cover */
};

struct collector_figures {
    GArray *domains; /* struct domain_time; empty without a collector's events */
    struct distribution pauses;
    uint64_t cut_pauses;
    bool has_gaps;  /* so the totals are only lower bounds */
    bool has_major; /* OCaml reports that total since 5.3 */
    uint64_t minor_bytes, promoted_bytes;
    uint64_t major_bytes; /* a lower bound: only some of OCaml's major work reports it */
};

struct stretch_of_time {
    uint64_t end_ns, duration_ns;
    bool is_cut; /* so the duration is not known */
};

static inline struct stretch_of_time stretch_of_span(const struct span *span)
{
    return (struct stretch_of_time){span->end_ns, span->end_ns - span->begin_ns,
                                    span->cut != SPAN_WHOLE};
}

typedef void pause_visitor(void *state, struct stretch_of_time pause);

/* Becomes a consumer of the stream, which owns it. */
struct collector_times *collector_times_new(struct stream *stream);

/* The observer is told of each pause once it is sure to be one. After a gap that takes a while, and
 * those in doubt, which the figures include, can be visited meanwhile. */
void collector_times_observe(struct collector_times *times, pause_visitor *observer, void *state);
void collector_times_visit_doubtful(const struct collector_times *times, pause_visitor *visit,
                                    void *state);

/* By its name and the spans around it, so it may be cut or in doubt. */
bool collector_times_is_pause(struct collector_times *times, const struct span *span);

/* The caller frees `domains`. */
struct collector_figures collector_figures(const struct collector_times *times);
