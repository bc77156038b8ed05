/* Who is given a stream's steps. The kinds differ only where a process has a ledger. */
#pragma once

#include <glib.h>

#include "reader/stream/step.h"

/* The most events that are worth reading at once: more would only leave the cache. */
enum { STREAM_BATCH = 512 };

enum consumer_kind {
    /* It needs addresses, threads or neighbours, so it gets whichever single calls there are. */
    OF_SINGLE_CALLS = 1 << 0,

    /* These get the ledger's amounts in their place; see CAUSE_LEDGER. A ledger knows which stacks
     * made its calls, and about when they were made, but not always both of the same calls. */
    OF_HEAP_BY_STACK = 1 << 1,
    OF_HEAP_OVER_TIME = 1 << 2,

    OF_HEAP = OF_HEAP_BY_STACK | OF_HEAP_OVER_TIME,
    OF_ANY_KIND = OF_SINGLE_CALLS | OF_HEAP,
};

struct consumer {
    step_consumer *consume;
    void *state;
    enum consumer_kind kind;
};

/* `consumers` has struct consumer. */
static inline void deliver_steps(const GArray *consumers, unsigned kinds, const struct step *steps,
                                 size_t count)
{
    for (unsigned i = 0; count && i < consumers->len; i++) {
        const struct consumer *consumer = &g_array_index(consumers, struct consumer, i);
        if (consumer->kind & kinds)
            consumer->consume(consumer->state, steps, count);
    }
}
