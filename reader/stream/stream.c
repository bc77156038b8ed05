#include "reader/stream/stream.h"

#include "reader/base/units.h"
#include "reader/stream/age_selection.h"
#include "reader/stream/heap_selection.h"
#include "reader/stream/heap_tracker.h"
#include "reader/stream/joint_peak.h"
#include "reader/stream/process_merger.h"
#include "reader/stream/thread_merger.h"

#define NEVER UINT64_MAX

struct stream {
    struct heap_tracker heap_tracker;
    struct process_merger merger;
    struct thread_merger thread_merger;
    struct owner *owner;
    struct heap_selection *heap; /* or NULL */
    struct age_selection *ages;  /* or NULL */

    bool started, past_window;
    uint64_t start_ns, from_ns, to_ns, reached_ns;
    uint64_t events_taken, last_taken_ns;

    stream_ticker *tick;
    void *tick_state;
    uint64_t interval_ns, earliest_tick_ns, next_tick_ns;
};

struct stream *stream_new(struct trace *trace, struct filter *filter)
{
    static const struct filter_settings everything = FILTER_EVERYTHING;
    struct stream *stream = g_new0(struct stream, 1);
    struct owner *owner = stream->owner = owner_new();
    if (!filter)
        filter = own(owner, filter_new(&everything, trace, NULL), (GDestroyNotify)filter_free);
    heap_tracker_init(&stream->heap_tracker, trace, filter,
                      filter->settings.from.base == MOMENT_UNSET);
    stream->heap = filter->settings.heap ? heap_selection_new(owner, filter) : NULL;
    stream->ages = filter->settings.older_than_ns ? age_selection_new(owner, filter) : NULL;
    process_merger_init(&stream->merger, stream, &stream->heap_tracker);
    thread_merger_init(&stream->thread_merger, &stream->heap_tracker);
    stream->next_tick_ns = NEVER;
    return stream;
}

void stream_free(struct stream *stream)
{
    heap_tracker_clear(&stream->heap_tracker);
    owner_free(stream->owner);
    g_free(stream);
}

struct owner *stream_owner(const struct stream *stream)
{
    return stream->owner;
}

void stream_add_consumer(struct stream *stream, step_consumer *consume, void *state)
{
    stream_add_consumer_of(stream, OF_SINGLE_CALLS, consume, state);
}

void stream_add_consumer_of(struct stream *stream, enum consumer_kind kind, step_consumer *consume,
                            void *state)
{
    struct consumer consumer = {consume, state, kind};
    g_array_append_val(stream->heap_tracker.consumers, consumer);
}

void stream_follow_spans(struct stream *stream, const struct span_observer *observer)
{
    struct heap_tracker *heap_tracker = &stream->heap_tracker;
    g_assert(!stream->started); /* or it would miss the beginnings of open spans */
    if (!heap_tracker->spans)
        heap_tracker->spans = spans_new(heap_tracker->trace);
    spans_add_observer(heap_tracker->spans, observer);
}

void stream_follow_merges(struct stream *stream, merge_follower *follow, void *state)
{
    struct follower follower = {follow, state};
    g_array_append_val(stream->heap_tracker.followers, follower);
}

void stream_merge_old_processes(struct stream *stream)
{
    process_merger_attend(&stream->merger, stream->reached_ns);
}

void stream_merge_old_threads(struct stream *stream)
{
    stream->heap_tracker.trace->forgets_thread_names = true;
    thread_merger_attend(&stream->thread_merger, stream->last_taken_ns);
}

void stream_set_ticker(struct stream *stream, uint64_t interval_ns, uint64_t earliest_ns,
                       stream_ticker *tick, void *state)
{
    stream->interval_ns = interval_ns;
    stream->earliest_tick_ns = earliest_ns;
    stream->tick = tick;
    stream->tick_state = state;
}

static void schedule_tick_after(struct stream *stream, uint64_t time_ns)
{
    uint64_t last_tick_ns = time_ns - (time_ns - stream->start_ns) % stream->interval_ns;
    uint64_t next_ns = last_tick_ns + MIN(stream->interval_ns, NEVER - last_tick_ns);
    stream->next_tick_ns = next_ns <= stream->to_ns ? next_ns : NEVER;
}

static void start(struct stream *stream, const struct event *first)
{
    const struct filter *filter = stream->heap_tracker.filter;
    uint64_t start_ns = trace_process(stream->heap_tracker.trace, first->process)->start_ns;
    start_ns = start_ns ? MIN(start_ns, first->time_ns) : first->time_ns;

    stream->started = true;
    stream->start_ns = stream->reached_ns = start_ns;
    stream->from_ns = MAX(filter_time(filter, filter->settings.from, start_ns, 0), start_ns);
    stream->to_ns = filter_time(filter, filter->settings.to, start_ns, NEVER);
    if (stream->tick)
        schedule_tick_after(stream, MAX(stream->from_ns, stream->earliest_tick_ns));
}

/* Does what is due before an event at `time_ns`. */
static void advance(struct stream *stream, uint64_t time_ns)
{
    if (!stream->heap_tracker.in_window && stream->from_ns <= MIN(time_ns, stream->to_ns))
        heap_tracker_open_window(&stream->heap_tracker, stream->from_ns);
    while (stream->next_tick_ns < time_ns) {
        stream->reached_ns = stream->next_tick_ns;
        stream->tick(stream->tick_state, stream->reached_ns);
        schedule_tick_after(stream, stream->reached_ns);
    }
    stream->past_window |= time_ns > stream->to_ns;
    stream->reached_ns = MAX(stream->reached_ns, time_ns);
}

/* How many of the events, at least one, come before anything else is due. */
static size_t undisturbed_run(const struct stream *stream, const struct event *events, size_t count)
{
    uint64_t last_ns = MIN(stream->next_tick_ns, stream->to_ns);
    if (!stream->heap_tracker.in_window)
        last_ns = MIN(last_ns, stream->from_ns - 1);
    if (events[count - 1].time_ns <= last_ns)
        return count;
    size_t run = 1;
    while (run < count && events[run].time_ns <= last_ns)
        run++;
    return run;
}

static void take_events(struct stream *stream, const struct event *events, size_t count)
{
    while (count) {
        advance(stream, events->time_ns);
        if (stream->past_window) {
            heap_tracker_search_for_loss(&stream->heap_tracker, events, count);
            return;
        }
        size_t run = undisturbed_run(stream, events, count);
        heap_tracker_take(&stream->heap_tracker, events, run);
        stream->last_taken_ns = events[run - 1].time_ns;
        stream->reached_ns = MAX(stream->reached_ns, stream->last_taken_ns);
        stream->events_taken += run;
        events += run;
        count -= run;
    }
}

static void take_events_of_age(struct stream *stream, uint64_t now_ns)
{
    const GArray *ready = age_selection_take(stream->ages, now_ns);
    take_events(stream, (const struct event *)ready->data, ready->len);
}

void stream_feed(struct stream *stream, const struct event *events, size_t count)
{
    heap_tracker_catch_up(&stream->heap_tracker);
    if (count && !stream->started)
        start(stream, events);
    if (stream->heap)
        events = heap_selection_apply(stream->heap, events, &count);
    if (stream->ages && count) {
        age_selection_add(stream->ages, events, count);
        take_events_of_age(stream, events[count - 1].time_ns);
    } else {
        take_events(stream, events, count);
    }
}

void stream_drain(struct stream *stream)
{
    if (!stream->ages)
        return;
    age_selection_end(stream->ages);
    take_events_of_age(stream, NEVER);
}

void stream_reach(struct stream *stream, uint64_t time_ns)
{
    if (stream->ages) {
        take_events_of_age(stream, time_ns);
        time_ns = MIN(time_ns, age_selection_waiting_since(stream->ages));
    }
    if (stream->heap_tracker.running_processes)
        advance(stream, time_ns);
}

void stream_finish(struct stream *stream)
{
    struct heap_tracker *heap_tracker = &stream->heap_tracker;
    heap_tracker_catch_up(heap_tracker);
    stream_drain(stream);
    heap_tracker_finish(heap_tracker, stream_times(stream).to_ns);
    filter_note_misses(heap_tracker->filter);
    if (stream->started && (!heap_tracker->in_window || stream->to_ns < stream->from_ns))
        trace_note(heap_tracker->trace,
                   "--from and --to select no part of the trace, which lasts %s",
                   format_duration(stream->reached_ns - stream->start_ns).text);
    /* Peaks from before a window are forgotten when it opens. By now nothing is left to be in it.
     */
    if (stream->started && !heap_tracker->in_window)
        heap_tracker_open_window(heap_tracker, stream_times(stream).to_ns);
    if (heap_tracker->spans)
        spans_finish(heap_tracker->spans, stream_times(stream).to_ns);
}

struct trace *stream_trace(const struct stream *stream)
{
    return stream->heap_tracker.trace;
}

struct filter *stream_filter(const struct stream *stream)
{
    return stream->heap_tracker.filter;
}

struct coverage stream_coverage(const struct stream *stream, uint32_t process)
{
    if (process >= stream->heap_tracker.processes->len)
        return (struct coverage){0};
    return process_of(&stream->heap_tracker, process)->coverage;
}

struct trust stream_process_trust(const struct stream *stream, uint32_t process)
{
    if (process_is_sum(trace_process(stream_trace(stream), process)))
        return process_of(&stream->heap_tracker, process)->summed_trust;
    return trust_in_process(stream_filter(stream), trace_process(stream_trace(stream), process),
                            stream_coverage(stream, process));
}

struct trust stream_trust(const struct stream *stream)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct trust));
    for (uint32_t id = 0; id < stream->heap_tracker.processes->len; id++) {
        struct trust part = stream_process_trust(stream, id);
        if (stream_coverage(stream, id).selected)
            g_array_append_val(parts, part);
    }
    return trust_in_sum(stream_filter(stream), parts);
}

struct trust stream_process_heap_trust(const struct stream *stream, uint32_t process)
{
    if (process_is_sum(trace_process(stream_trace(stream), process)))
        return process_of(&stream->heap_tracker, process)->summed_heap_trust;
    const struct ledger_steps *ledger = stream->heap_tracker.ledger;
    const struct ledger_coverage *coverage = ledger ? ledger_steps_coverage(ledger, process) : NULL;
    struct trust in_events = stream_process_trust(stream, process);
    return coverage
               ? trust_in_ledger(stream_filter(stream),
                                 trace_process(stream_trace(stream), process), in_events, coverage,
                                 ledger_steps_heap(ledger, process).peak,
                                 stream->past_window && !stream_coverage(stream, process).ended)
               : in_events;
}

struct trust stream_heap_trust(const struct stream *stream)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct trust));
    g_autoptr(GArray) peaks = g_array_new(false, false, sizeof(struct process_peak));
    for (uint32_t id = 0; id < stream->heap_tracker.processes->len; id++) {
        if (!stream_coverage(stream, id).selected)
            continue;
        struct trust part = stream_process_heap_trust(stream, id);
        struct process_peak peak = {trace_process(stream_trace(stream), id),
                                    stream_process_memory(stream, id).heap.peak, part.peak_margin};
        g_array_append_val(parts, part);
        if (!process_is_sum(peak.process))
            g_array_append_val(peaks, peak);
    }
    return trust_in_joint_peak(trust_in_sum(stream_filter(stream), parts), stream_trace(stream),
                               peaks, stream_memory(stream).heap, stream->merger.peak_limit);
}

struct memory_gauges stream_memory(const struct stream *stream)
{
    struct memory_gauges memory = stream->heap_tracker.memory;
    if (stream->heap_tracker.ledger)
        memory.heap = ledger_steps_all(stream->heap_tracker.ledger);
    return memory;
}

struct memory_gauges stream_process_memory(const struct stream *stream, uint32_t process)
{
    if (process >= stream->heap_tracker.processes->len)
        return (struct memory_gauges){0};
    struct memory_gauges memory = process_of(&stream->heap_tracker, process)->memory;
    if (stream->heap_tracker.ledger)
        memory.heap = ledger_steps_heap(stream->heap_tracker.ledger, process);
    return memory;
}

void stream_set_heap(struct stream *stream, uint32_t process, struct gauge heap)
{
    struct heap_tracker *heap_tracker = &stream->heap_tracker;
    (process == NO_ID ? &heap_tracker->memory : &process_of(heap_tracker, process)->memory)->heap =
        heap;
}

uint64_t stream_peak_rss_margin(const struct stream *stream, uint64_t largest_bytes)
{
    enum { PARTS_OF_NOISE = 50 };
    const struct tree_rss *tree = &stream->heap_tracker.tree_rss;
    uint64_t peak = MAX(stream->heap_tracker.memory.rss.peak, largest_bytes);
    uint64_t margin =
        MAX(peak - MAX(tree->least.peak, largest_bytes), MAX(tree->most.peak, peak) - peak);
    return margin > peak / PARTS_OF_NOISE ? margin : 0;
}

const struct rss_splits *stream_rss_splits(const struct stream *stream)
{
    return &stream->heap_tracker.rss_splits;
}

bool stream_takes_thread(const struct stream *stream, uint32_t thread)
{
    const GArray *threads = stream->heap_tracker.threads;
    return thread < threads->len && g_array_index(threads, struct followed_thread, thread).taken;
}

struct stream_times stream_times(const struct stream *stream)
{
    uint64_t to_ns = MAX(MIN(stream->reached_ns, stream->to_ns), stream->start_ns);
    return (struct stream_times){stream->start_ns, MIN(stream->from_ns, to_ns), to_ns};
}

uint64_t stream_window_start(const struct stream *stream)
{
    return stream->from_ns;
}

void stream_visit_blocks(const struct stream *stream, uint32_t process, block_visitor *visit,
                         void *state)
{
    const struct heap_tracker *heap_tracker = &stream->heap_tracker;
    if (process >= heap_tracker->processes->len || !is_running(process_of(heap_tracker, process)))
        return;
    const struct live_blocks *table = &process_of(heap_tracker, process)->blocks;
    for (size_t i = 0; i < table->entry_count; i++)
        if (table->entries[i].address && table->entries[i].selected)
            visit(state, &table->entries[i]);
}

uint64_t stream_version(const struct stream *stream)
{
    return stream->events_taken + stream_times(stream).to_ns;
}

bool stream_window_is_open(const struct stream *stream)
{
    return stream->started && stream->heap_tracker.in_window;
}

bool stream_is_past_window(const struct stream *stream)
{
    return stream->past_window;
}
