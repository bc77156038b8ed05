/* Chooses the ended threads that merge.h sums, and gives each process a thread for their sum. */
#pragma once

#include "reader/stream/heap_tracker.h"

struct thread_merger {
    struct heap_tracker *tracker;
    unsigned due_at; /* the number of threads in the trace at which to look again */
};

void thread_merger_init(struct thread_merger *merger, struct heap_tracker *tracker);

/* Between batches. `taken_ns` is the time of the last event that the tracker has taken. */
void thread_merger_attend(struct thread_merger *merger, uint64_t taken_ns);
