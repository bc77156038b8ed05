#include "reader/analyses/history/counter_history.h"

#include "reader/base/containers.h"

static struct counter_slice joined(struct counter_slice early, struct counter_slice late)
{
    if (!early.updated || !late.updated)
        return early.updated ? early : late;
    return (struct counter_slice){true, MIN(early.minimum, late.minimum),
                                  MAX(early.maximum, late.maximum), late.last};
}

static void merge_pairs(void *counter, G_GNUC_UNUSED void *unused)
{
    struct counter_slice *slices = ((struct counter_series *)counter)->slices;
    for (size_t i = 0; i < MOST_SLICES; i++)
        slices[i] = i < MOST_SLICES / 2 ? joined(slices[2 * i], slices[2 * i + 1])
                                        : (struct counter_slice){0};
}

static uint64_t reach(struct counter_history *history, uint64_t time_ns)
{
    for (unsigned n = slicing_reach(&history->slicing, history->stream, time_ns); n; n--)
        g_ptr_array_foreach(history->counters, merge_pairs, NULL);
    return slice_at(history->slicing, time_ns);
}

/* NULL if there is no room for it. */
static struct counter_series *series_of(struct counter_history *history, const struct event *event)
{
    FOR_EACH_POINTER (struct counter_series, counter, history->counters)
        if (counter->process == event->process && counter->name == event->name_id)
            return counter;
    if (history->counters->len == MOST_CHARTED_COUNTERS) {
        history->has_more = true;
        return NULL;
    }
    struct counter_series *counter = g_new0(struct counter_series, 1);
    counter->process = event->process;
    counter->name = event->name_id;
    g_ptr_array_add(history->counters, counter);
    return counter;
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct counter_history *history = state;
    if (!stream_trace(history->stream)->has_user_events)
        return;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (event->kind != EVENT_COUNTER || !stream_takes_thread(history->stream, event->thread))
            continue;
        struct counter_series *counter = series_of(history, event);
        if (!counter)
            continue;
        int64_t value = event->counter.value;
        struct counter_slice *slice = &counter->slices[reach(history, event->time_ns)];
        /* What it was last set to before the window still holds when that opens. */
        slice->updated &= (step->flags & STEP_SHOWN) != 0;
        *slice = joined(*slice, (struct counter_slice){true, value, value, value});
    }
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct counter_history *history = state;
    for (unsigned i = history->counters->len; i--;) {
        if (merge_takes_process(merge,
                                ((struct counter_series *)history->counters->pdata[i])->process)) {
            g_ptr_array_remove_index(history->counters, i);
            history->has_more = true;
        }
    }
}

struct counter_history *counter_history_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct counter_history *history = owned_new(owner, struct counter_history);
    history->stream = stream;
    history->slicing = SLICING_BEFORE_WINDOW;
    history->counters = owned_pointers(owner, g_free);
    stream_add_consumer(stream, follow_steps, history);
    stream_follow_merges(stream, follow_merge, history);
    return history;
}

void counter_history_catch_up(struct counter_history *history)
{
    reach(history, stream_times(history->stream).to_ns);
}
