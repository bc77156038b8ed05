#include "reader/tracefile/chunk_queue.h"

#include "reader/base/threads.h"

void chunk_queue_start(struct chunk_queue *queue, unsigned count, GThreadFunc work, void *argument)
{
    queue->empty = g_async_queue_new();
    queue->full = g_async_queue_new();
    g_assert(count > 0 && count <= QUEUED_CHUNKS);
    for (unsigned i = 0; i < count; i++)
        g_async_queue_push(queue->empty, &queue->chunks[i]);
    queue->worker = thread_without_signals("trace-file", work, argument);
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
