#include "reader/analyses/latency/call_times.h"

#include "reader/base/containers.h"

struct thread_record {
    uint64_t calls, total_ns;
    uint64_t first_ns, last_ns; /* 0 until it is seen */
    bool exited;
};

struct call_times {
    struct stream *stream;
    struct histogram by_call[CALL_COUNT];
    uint64_t untimed;
    GArray *threads; /* struct thread_record, by id */
    GArray *slowest; /* struct slow_call, in order */
    unsigned most_slow_calls;
};

static uint32_t duration_at(const GArray *calls, unsigned index)
{
    return g_array_index(calls, struct slow_call, index).event.duration_ns;
}

struct slow_call slow_call_of(const struct step *step)
{
    bool frees = step->event->kind == EVENT_FREE;
    return (struct slow_call){
        .event = *step->event,
        .knows_size = !frees || step->flags & STEP_MATCHED,
        .size = frees ? step->released.size : step->event->block.size,
    };
}

void slow_calls_offer(GArray *slowest, unsigned most, const struct slow_call *call)
{
    unsigned place = slowest->len;
    while (place && duration_at(slowest, place - 1) < call->event.duration_ns)
        place--;
    if (place == most)
        return;
    g_array_insert_vals(slowest, place, call, 1);
    g_array_set_size(slowest, MIN(slowest->len, most));
}

static struct thread_record *see_thread(struct call_times *times, const struct event *event)
{
    struct thread_record *thread = array_slot(times->threads, struct thread_record, event->thread);
    if (!thread->first_ns)
        thread->first_ns = event->time_ns;
    thread->last_ns = event->time_ns;
    thread->exited |= event->kind == EVENT_THREAD_EXIT;
    return thread;
}

static void take_step(struct call_times *times, const struct step *step)
{
    const struct event *event = step->event;
    if (!step_is_direct(step))
        return;
    struct thread_record *thread = see_thread(times, event);
    if (!(step->flags & STEP_SHOWN) || !event_is_heap_call(event))
        return;
    if (!(event->flags & EVENT_TIMED)) {
        times->untimed++;
        return;
    }
    histogram_add(&times->by_call[event->call < CALL_COUNT ? event->call : CALL_NONE],
                  event->duration_ns);
    thread->calls++;
    thread->total_ns += event->duration_ns;
    struct slow_call call = slow_call_of(step);
    slow_calls_offer(times->slowest, times->most_slow_calls, &call);
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        take_step(state, &steps[i]);
}

void slow_calls_follow_merge(GArray *slowest, const struct merge *merge)
{
    FOR_EACH (struct slow_call, call, slowest) {
        struct event *event = &call->event;
        event->process = merge->process_heirs[event->process];
        event->thread = merge->thread_heirs[event->thread];
    }
}

/* A sum of threads has no lifetime that its calls could be a share of. */
static void follow_merge(void *state, const struct merge *merge)
{
    struct call_times *times = state;
    slow_calls_follow_merge(times->slowest, merge);
    for (uint32_t id = 0; id < times->threads->len; id++)
        if (merge_takes_thread(merge, id))
            g_array_index(times->threads, struct thread_record, id) = (struct thread_record){0};
}

struct call_times *call_times_new(struct stream *stream, unsigned slowest)
{
    struct owner *owner = stream_owner(stream);
    struct call_times *times = owned_new(owner, struct call_times);
    times->stream = stream;
    times->threads = owned_array(owner, sizeof(struct thread_record));
    times->slowest = owned_array(owner, sizeof(struct slow_call));
    times->most_slow_calls = slowest;
    for (size_t call = 0; call < CALL_COUNT; call++)
        own(owner, &times->by_call[call], (GDestroyNotify)histogram_clear);
    stream_add_consumer(stream, take_steps, times);
    stream_follow_merges(stream, follow_merge, times);
    return times;
}

struct distribution call_times_distribution(const struct call_times *times, enum trace_call call)
{
    if (call != CALL_NONE)
        return histogram_distribution(&times->by_call[call]);
    struct histogram all = {0};
    for (size_t each = 0; each < CALL_COUNT; each++)
        histogram_merge(&all, &times->by_call[each]);
    struct distribution distribution = histogram_distribution(&all);
    histogram_clear(&all);
    return distribution;
}

uint64_t call_times_untimed(const struct call_times *times)
{
    return times->untimed;
}

GArray *call_times_slowest(const struct call_times *times)
{
    return g_array_copy(times->slowest);
}

static struct thread_time time_of_thread(const struct call_times *times, uint32_t id)
{
    const struct thread_record *record = &g_array_index(times->threads, struct thread_record, id);
    const struct trace *trace = stream_trace(times->stream);
    const struct thread *thread = trace_thread(trace, id);
    const struct process *process = trace_process(trace, thread->process);
    struct coverage coverage = stream_coverage(times->stream, process->id);
    struct stream_times window = stream_times(times->stream);

    uint64_t end_ns = record->last_ns;
    if (!record->exited)
        end_ns = coverage.ended ? MAX(process->end_ns, end_ns) : window.to_ns;
    uint64_t from_ns = MAX(record->first_ns, window.from_ns);
    uint64_t to_ns = MAX(MIN(end_ns, window.to_ns), from_ns);
    return (struct thread_time){
        .thread = thread,
        .calls = record->calls,
        .total_ns = record->total_ns,
        .clock_ns = MIN(record->calls * process->clock_cost_ns, record->total_ns),
        /* A call that ends in the window may have begun before it. */
        .lifetime_ns = MAX(to_ns - from_ns, record->total_ns),
        .has_every_call = stream_process_trust(times->stream, process->id).calls == ANSWER_EXACT,
    };
}

GArray *call_times_threads(const struct call_times *times)
{
    GArray *threads = g_array_new(false, false, sizeof(struct thread_time));
    for (uint32_t id = 0; id < times->threads->len; id++) {
        if (!g_array_index(times->threads, struct thread_record, id).calls)
            continue;
        struct thread_time time = time_of_thread(times, id);
        g_array_append_val(threads, time);
    }
    array_sort_descending(threads, offsetof(struct thread_time, total_ns));
    return threads;
}
