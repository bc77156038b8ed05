/* A few chunks that go round between the thread that fills them and the one that uses them. */
#pragma once

#include "reader/tracefile/chunk.h"

enum { QUEUED_CHUNKS = 6 };

struct chunk_queue {
    GAsyncQueue *empty, *full; /* struct chunk */
    GThread *worker;
    struct chunk chunks[QUEUED_CHUNKS];
};

/* Starts `work` on a thread that has every signal blocked, so that a failed write is an error and
 * never SIGPIPE or SIGXFSZ. `queue` must be zeroed, and `count` at most QUEUED_CHUNKS. */
void chunk_queue_start(struct chunk_queue *queue, unsigned count, GThreadFunc work, void *argument);

/* Waits for the worker to return, and frees the chunks. */
void chunk_queue_finish(struct chunk_queue *queue);

/* Waits for a chunk to be free, and returns it empty. */
struct chunk *chunk_queue_take_empty(struct chunk_queue *queue);
