#include "reader/analyses/history/latency_history.h"

#include "reader/base/containers.h"

static uint64_t reach(struct latency_history *history, uint64_t time_ns)
{
    unsigned doublings = slicing_reach(&history->slicing, history->stream, time_ns);
    for (uint64_t slice = 1; doublings && slice < MOST_SLICES; slice++) {
        GArray *calls = history->slowest[slice];
        FOR_EACH (const struct slow_call, call, calls)
            slow_calls_offer(history->slowest[slice >> doublings], SLOW_CALLS_IN_SLICE, call);
        g_array_set_size(calls, 0);
    }
    return slice_at(history->slicing, time_ns);
}

static struct duration_history *owned_durations(const struct stream *stream)
{
    return own(stream_owner(stream), duration_history_new(stream),
               (GDestroyNotify)duration_history_free);
}

static void take_call(struct latency_history *history, const struct step *step)
{
    const struct event *event = step->event;
    struct duration_history **times =
        &history->calls[event->call < CALL_COUNT ? event->call : CALL_NONE];
    if (!*times)
        *times = owned_durations(history->stream);
    duration_history_add(*times, event->time_ns, event->duration_ns);
    struct slow_call call = slow_call_of(step);
    slow_calls_offer(history->slowest[reach(history, event->time_ns)], SLOW_CALLS_IN_SLICE, &call);
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++)
        if (step->flags & STEP_SHOWN && event_is_heap_call(step->event) &&
            step->event->flags & EVENT_TIMED)
            take_call(state, step);
}

static void add_stretch(void *times, struct stretch_of_time stretch)
{
    if (stretch.is_cut)
        duration_history_add_cut(times, stretch.end_ns);
    else
        duration_history_add(times, stretch.end_ns, stretch.duration_ns);
}

static void take_span(void *state, struct span *span)
{
    struct latency_history *history = state;
    if (!span->shown)
        return;
    void **times = table_slot(history->spans, span->name);
    if (!*times)
        *times = owned_durations(history->stream);
    add_stretch(*times, stretch_of_span(span));
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct latency_history *history = state;
    for (size_t slice = 0; slice < MOST_SLICES; slice++)
        slow_calls_follow_merge(history->slowest[slice], merge);
}

struct latency_history *latency_history_new(struct stream *stream,
                                            struct collector_times *collector)
{
    struct owner *owner = stream_owner(stream);
    struct latency_history *history = owned_new(owner, struct latency_history);
    history->stream = stream;
    history->slicing = SLICING_BEFORE_WINDOW;
    history->spans = owned_pointers(owner, NULL);
    for (size_t slice = 0; slice < MOST_SLICES; slice++)
        history->slowest[slice] = owned_array(owner, sizeof(struct slow_call));
    stream_follow_spans(stream, &(struct span_observer){.end = take_span, .state = history});
    history->collector = collector;
    history->pauses = owned_durations(stream);
    collector_times_observe(collector, add_stretch, history->pauses);
    stream_add_consumer(stream, take_steps, history);
    stream_follow_merges(stream, follow_merge, history);
    return history;
}

void latency_history_catch_up(struct latency_history *history)
{
    reach(history, stream_times(history->stream).to_ns);
}

struct duration_history *latency_history_pauses(const struct latency_history *history)
{
    struct duration_history *pauses = duration_history_copy(history->pauses, UINT_MAX);
    collector_times_visit_doubtful(history->collector, add_stretch, pauses);
    return pauses;
}
