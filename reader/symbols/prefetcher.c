#include "reader/symbols/prefetcher.h"

#include <signal.h>

struct prefetcher {
    struct resolver *resolver;
    GThread *thread;
    GAsyncQueue *asked, *answered; /* batches */
    unsigned outstanding;          /* submitted and not yet collected */
    int stopping;
};

static void clear_lookup(void *data)
{
    struct lookup *lookup = data;
    g_free(lookup->answer);
}

GArray *lookup_batch_new(void)
{
    GArray *batch = g_array_new(false, false, sizeof(struct lookup));
    g_array_set_clear_func(batch, clear_lookup);
    return batch;
}

static int by_module(const void *left, const void *right)
{
    uint32_t a = ((const struct lookup *)left)->module->id;
    uint32_t b = ((const struct lookup *)right)->module->id;
    return (a > b) - (a < b);
}

static void answer_until(GArray *batch, struct resolver *resolver, const int *stopping)
{
    /* So that each module is opened once, however many there are. */
    g_array_sort(batch, by_module);
    for (guint i = 0; i < batch->len && !g_atomic_int_get(stopping); i++) {
        struct lookup *lookup = &g_array_index(batch, struct lookup, i);
        lookup->answer = resolver_find(resolver, lookup->module, lookup->address);
    }
}

void lookup_batch_answer(GArray *batch, struct resolver *resolver)
{
    const int never = false;
    answer_until(batch, resolver, &never);
}

static void *work(void *data)
{
    struct prefetcher *prefetcher = data;
    while (!g_atomic_int_get(&prefetcher->stopping)) {
        GArray *batch = g_async_queue_pop(prefetcher->asked);
        answer_until(batch, prefetcher->resolver, &prefetcher->stopping);
        g_async_queue_push(prefetcher->answered, batch);
    }
    return NULL;
}

/* Signals are for the thread that waits for them, so this one starts with all blocked. */
static GThread *start_thread(struct prefetcher *prefetcher)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_try_new("symbols", work, prefetcher, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

struct prefetcher *prefetcher_new(struct resolver *resolver)
{
    struct prefetcher *prefetcher = g_new0(struct prefetcher, 1);
    prefetcher->resolver = resolver;
    prefetcher->asked = g_async_queue_new_full((GDestroyNotify)g_array_unref);
    prefetcher->answered = g_async_queue_new_full((GDestroyNotify)g_array_unref);
    prefetcher->thread = start_thread(prefetcher);
    if (!prefetcher->thread)
        g_clear_pointer(&prefetcher, prefetcher_free);
    return prefetcher;
}

void prefetcher_free(struct prefetcher *prefetcher)
{
    if (!prefetcher)
        return;
    if (prefetcher->thread) {
        g_atomic_int_set(&prefetcher->stopping, true);
        prefetcher_submit(prefetcher, lookup_batch_new()); /* wakes it */
        g_thread_join(prefetcher->thread);
    }
    g_async_queue_unref(prefetcher->asked);
    g_async_queue_unref(prefetcher->answered);
    g_free(prefetcher);
}

void prefetcher_submit(struct prefetcher *prefetcher, GArray *batch)
{
    prefetcher->outstanding++;
    g_async_queue_push(prefetcher->asked, batch);
}

GArray *prefetcher_collect(struct prefetcher *prefetcher, bool wait)
{
    if (!prefetcher->outstanding)
        return NULL;
    GArray *batch = wait ? g_async_queue_pop(prefetcher->answered)
                         : g_async_queue_try_pop(prefetcher->answered);
    if (batch)
        prefetcher->outstanding--;
    return batch;
}
