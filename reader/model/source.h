/* A source delivers the events of a process tree in one causal order: a block's release always
 * comes before its address is handed out again. Every id in an event is valid, whatever the input.
 * Damage ends or thins the stream, and is reported in the trace. */
#pragma once

#include "reader/model/event.h"
#include "reader/model/trace.h"

struct source;

/* What stands in for a trace's allocator calls; see analyses/digest.h. */
struct digest {
    GArray *events;  /* struct event, without payloads: the others, and hardly any calls */
    GArray *figures; /* uint64_t; the first is their version */
};

enum { MOST_DIGEST_EVENTS = 1 << 18 };

struct source_operations {
    /* Fills `events` with up to `capacity` and returns how many. It may return 0 before the end: a
     * live source does, after sleeping for a few milliseconds at most. The events'
     * payloads last until the next call. */
    size_t (*read)(struct source *source, struct event *events, size_t capacity);

    /* Asks a live source to deliver what has happened so far, and then end. May be NULL. */
    void (*stop)(struct source *source);

    /* The time of the last event, found without reading them all. False if it cannot be known yet,
     * as in a pipe or while following a process. NULL for a program that is being run. */
    bool (*find_end_time)(struct source *source, uint64_t *time_ns);

    void (*close)(struct source *source);

    /* Before the first read. If the source is intact and has a digest of this version, it will
     * deliver only that one's events, and this returns a new array of its figures. May be NULL. */
    GArray *(*turn_to_digest)(struct source *source, uint64_t version);
};

struct source {
    const struct source_operations *operations;
    struct trace *trace; /* filled by the source, owned by whoever opened it */
    bool ended;
    bool is_only_stored; /* its user sets this if nobody watches the figures as they change */
    uint64_t reached_ns; /* a live source has delivered everything up to this time */
    uint64_t bytes_read, bytes_in_all; /* for a progress bar; bytes_in_all is 0 if unknown */
};

static inline void source_close_with_trace(struct source *source)
{
    struct trace *trace = source->trace;
    source->operations->close(source);
    trace_free(trace);
}
