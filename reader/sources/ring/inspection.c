#include "reader/sources/ring/inspection.h"

enum { KEEP_ALIVE_INTERVAL_US = 100000 };

struct keeper {
    void (*keep_alive)(void *state);
    void *state;
    GAsyncQueue *done;
};

static void *keep_alive_until_done(void *data)
{
    const struct keeper *keeper = data;
    while (!g_async_queue_timeout_pop(keeper->done, KEEP_ALIVE_INTERVAL_US))
        keeper->keep_alive(keeper->state);
    return NULL;
}

void inspect_ring(struct ring_inspector *inspector, struct ring_reader *reader,
                  void (*keep_alive)(void *state), void *state)
{
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    struct keeper keeper = {keep_alive, state, done};
    GThread *thread =
        keep_alive ? g_thread_try_new("heartbeat", keep_alive_until_done, &keeper, NULL) : NULL;
    if (reader) {
        inspector->inspect(inspector, reader);
        reader->was_inspected = true;
    } else {
        inspector->inspect_tree(inspector);
    }
    g_async_queue_push(done, &keeper);
    if (thread)
        g_thread_join(thread);
}
