/* Chooses the ended processes that merge.h sums, and sums them. */
#pragma once

#include "reader/stream/heap_tracker.h"

struct process_merger {
    const struct stream *stream;
    struct heap_tracker *tracker;
    uint64_t peak_limit;   /* the heap was never larger before the last merge */
    GArray *seen_ended_ns; /* uint64_t, by process: when it was first found to have ended, or 0 */
    unsigned due_at;       /* the number of processes in the trace at which to look again */
};

void process_merger_init(struct process_merger *merger, const struct stream *stream,
                         struct heap_tracker *tracker);

/* Between batches. `now_ns` is the time that the stream has reached. */
void process_merger_attend(struct process_merger *merger, uint64_t now_ns);
