#include "reader/tracefile/chunk_queue.h"

#include <signal.h>

void chunk_queue_start(struct chunk_queue *queue, unsigned count, GThreadFunc work, void *argument)
{
    queue->empty = g_async_queue_new();
    queue->full = g_async_queue_new();
    g_assert(count > 0 && count <= QUEUED_CHUNKS);
    for (unsigned i = 0; i < count; i++)
        g_async_queue_push(queue->empty, &queue->chunks[i]);

    /* The worker inherits this mask, so that signals interrupt the thread that waits for them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    queue->worker = g_thread_new("trace-file", work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void chunk_queue_finish(struct chunk_queue *queue)
{
    g_thread_join(queue->worker);
    g_async_queue_unref(queue->empty);
    g_async_queue_unref(queue->full);
    for (unsigned i = 0; i < QUEUED_CHUNKS; i++)
        chunk_clear(&queue->chunks[i]);
}

struct chunk *chunk_queue_take_empty(struct chunk_queue *queue)
{
    struct chunk *chunk = g_async_queue_pop(queue->empty);
    chunk_reset(chunk);
    return chunk;
}
