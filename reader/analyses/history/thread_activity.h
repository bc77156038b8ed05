/* What happened on each thread, as far as a picture has room for it: when the thread ran, the
 * longest spans, and the latest events of other kinds. */
#pragma once

#include "reader/stream/stream.h"

struct thread_life {
    uint64_t begin_ns; /* 0 for a thread that has had no event */
    uint64_t end_ns;   /* 0 while it runs */
    bool has_spans;
};

struct thread_span {
    uint32_t thread, name, depth;
    bool cut;
    uint64_t begin_ns, end_ns;
};

struct thread_mark {
    uint32_t thread;
    uint32_t name; /* of an instant or custom event; else NO_ID */
    enum event_kind kind;
    uint64_t time_ns;
};

struct thread_activity {
    GArray *lives;                /* struct thread_life, by thread */
    GArray *spans;                /* struct thread_span, in no order */
    GArray *lifecycle, *instants; /* struct thread_mark, oldest first */
    uint64_t dropped_spans, dropped_marks;
    uint64_t longest_dropped_ns;
};

/* Becomes a consumer of the stream, which owns it. */
struct thread_activity *thread_activity_new(struct stream *stream);
