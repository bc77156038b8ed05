#include "reader/analyses/counters.h"

static struct counter *counter_of(struct counters *counters, const struct event *event)
{
    void *key = event_name_key(event);
    struct counter *counter = g_hash_table_lookup(counters->index, key);
    if (!counter) {
        counter = g_new(struct counter, 1);
        *counter = (struct counter){.process = event->process, .name = event->name_id};
        g_ptr_array_add(counters->all, counter);
        g_hash_table_insert(counters->index, key, counter);
    }
    return counter;
}

static void update(struct counter *counter, const struct step *step)
{
    int64_t value = step->event->counter.value;
    counter->value = value;
    counter->time_ns = step->event->time_ns;
    if (!(step->flags & STEP_SHOWN))
        return;
    counter->minimum = counter->updates ? MIN(counter->minimum, value) : value;
    counter->maximum = counter->updates ? MAX(counter->maximum, value) : value;
    counter->updates++;
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct counters *counters = state;
    for (size_t i = 0; counters->trace->has_own_events && i < count; i++)
        if (steps[i].event->kind == EVENT_COUNTER)
            update(counter_of(counters, steps[i].event), &steps[i]);
}

struct counters *counters_new(struct stream *stream)
{
    struct counters *counters = g_new(struct counters, 1);
    *counters = (struct counters){
        .trace = stream_trace(stream),
        .all = g_ptr_array_new_with_free_func(g_free),
        .index = g_hash_table_new(NULL, NULL),
    };
    stream_add_consumer(stream, take_steps, counters);
    return counters;
}

void counters_free(struct counters *counters)
{
    g_hash_table_unref(counters->index);
    g_ptr_array_unref(counters->all);
    g_free(counters);
}
