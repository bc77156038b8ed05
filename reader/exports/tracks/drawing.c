#include "reader/exports/tracks/drawing.h"

#include "reader/base/containers.h"
#include "reader/exports/tracks/memory_tracks.h"
#include "reader/exports/tracks/task_tracks.h"

struct own_counter {
    struct track *track;
    int64_t value;
};

struct drawing {
    struct canvas *canvas;
    const struct export_settings *settings;
    struct memory_tracks *memory;
    struct task_tracks *tasks;
    GHashTable *counters; /* struct own_counter, by pid and name */
};

uint64_t wall_offset_at_start(const struct stream *stream)
{
    uint64_t start_ns = stream_times(stream).start_ns;
    return (uint64_t)trace_wall_ns(stream_trace(stream), start_ns) - start_ns;
}

static void mark_on_thread(struct canvas *canvas, const struct step *step, const char *category,
                           const char *name)
{
    draw_instant(canvas, canvas_thread(canvas, step->event->thread),
                 mark_of_step(canvas, step, category, name));
}

/* Spans. */

static struct mark mark_of_span(const struct canvas *canvas, const struct span *span)
{
    const struct name *name = trace_name(canvas->trace, span->name);
    return (struct mark){
        .time_ns = span->begin_ns,
        .category =
            name->category == CATEGORY_PROGRAM ? "span" : name_category_name(name->category),
        .name = name->text,
        .hidden = !stream_takes_thread(canvas->stream, span->thread),
    };
}

static void begin_span(void *state, struct span *span)
{
    struct drawing *drawing = state;
    struct track *track = task_tracks_place_span(drawing->tasks, span, span->begin_ns);
    detail_fields(drawing->canvas, span->begin_payload);
    draw_begin(drawing->canvas, track, mark_of_span(drawing->canvas, span));
}

static void add_span_details(struct canvas *canvas, const struct span *span)
{
    detail_text(canvas, "cut", span_cut_name(span->cut));
    if (span->cut == SPAN_WHOLE && span->counts_every_call) {
        detail_number(canvas, "allocations", span->allocations);
        detail_number(canvas, "bytes_allocated", span->bytes_allocated);
    }
    uint64_t own_ns;
    if (span_own_duration(span, &own_ns))
        detail_number(canvas, "own_duration_ns", own_ns);
    if (span->has_context) {
        detail_hex(canvas, "trace_id", span->context.trace_id, sizeof span->context.trace_id);
        detail_hex(canvas, "span_id", span->context.span_id, sizeof span->context.span_id);
    }
    detail_fields(canvas, span->end_payload);
}

static void end_span(void *state, struct span *span)
{
    struct drawing *drawing = state;
    struct canvas *canvas = drawing->canvas;
    struct mark mark = mark_of_span(canvas, span);
    if (span->cut == SPAN_NO_BEGINNING) {
        add_span_details(canvas, span);
    } else {
        struct track *track = task_tracks_place_span(drawing->tasks, span, span->end_ns);
        add_span_details(canvas, span);
        draw_end(canvas, track, span->end_ns);
        task_tracks_leave_span(drawing->tasks, span);
    }
    if (span->cut == SPAN_WHOLE)
        return;
    /* A detail shows only when it is asked for, and the slice's length would mislead. */
    g_autofree char *name = g_strdup_printf("%s (cut: %s)", mark.name, span_cut_name(span->cut));
    mark.name = name;
    mark.category = "cut";
    mark.time_ns = span->end_ns;
    draw_instant(canvas, canvas_thread(canvas, span->end_thread), mark);
}

/* Calls. */

static void add_call_details(struct canvas *canvas, const struct step *step)
{
    const struct event *event = step->event;
    if (event->kind != EVENT_FREE && event->kind != EVENT_HEAP_FREE)
        detail_number(canvas, "size", event->block.size);
    else if (step->flags & STEP_MATCHED)
        detail_number(canvas, "size", step->released.size);
    detail_address(canvas, "address", event->block.address);
    if (event->kind == EVENT_REALLOC)
        detail_address(canvas, "old_address", event->block.old_address);
    if (event->flags & EVENT_TIMED)
        detail_number(canvas, "duration_ns", event->duration_ns);
    detail_stack(canvas, event->stack);
}

static void draw_call(const struct drawing *drawing, const struct step *step)
{
    const struct event *event = step->event;
    struct canvas *canvas = drawing->canvas;
    bool is_timed = event->flags & EVENT_TIMED;
    bool is_slow = is_timed && event->duration_ns >= drawing->settings->slow_ns;
    if (!is_slow && !drawing->settings->every_call)
        return;
    struct track *thread = canvas_thread(canvas, event->thread);
    struct mark mark =
        mark_of_step(canvas, step, event_kind_name(event->kind), trace_call_name(event->call));
    add_call_details(canvas, step);
    if (!is_timed) {
        draw_instant(canvas, thread, mark);
        return;
    }
    /* A release is stamped before the call, and an acquisition after it. */
    if (event->kind != EVENT_FREE && event->kind != EVENT_UNMAP)
        mark.time_ns -= MIN(event->duration_ns, mark.time_ns);
    draw_begin(canvas, thread, mark);
    draw_end(canvas, thread, mark.time_ns + event->duration_ns);
}

static void draw_named_heap_call(struct canvas *canvas, const struct step *step)
{
    detail_text(canvas, "heap", trace_name(canvas->trace, step->event->name_id)->text);
    if (step->event->kind != EVENT_HEAP_RESET)
        add_call_details(canvas, step);
    mark_on_thread(canvas, step, "heap", event_kind_name(step->event->kind));
}

/* A program's counters. */

static void set_counter(struct drawing *drawing, const struct event *event)
{
    struct canvas *canvas = drawing->canvas;
    struct track *process = canvas_process(canvas, event->process);
    uint64_t key = (uint64_t)process->pid << 32 | event->name_id;
    struct own_counter *counter = g_hash_table_lookup(drawing->counters, &key);
    if (!counter) {
        const char *name = trace_name(canvas->trace, event->name_id)->text;
        counter = g_new(struct own_counter, 1);
        counter->track = canvas_add_counter(canvas, process, name, COUNTS_ANYTHING);
        g_hash_table_insert(drawing->counters, g_memdup2(&key, sizeof key), counter);
    }
    counter->value = event->counter.value;
    if (canvas->in_window)
        draw_value(canvas, counter->track, event->time_ns, counter->value);
}

static void open_window(struct drawing *drawing, uint64_t time_ns)
{
    struct canvas *canvas = drawing->canvas;
    canvas_open_window(canvas, time_ns);
    GHashTableIter counters;
    g_hash_table_iter_init(&counters, drawing->counters);
    for (struct own_counter *each; g_hash_table_iter_next(&counters, NULL, (void **)&each);)
        if (stream_coverage(canvas->stream, each->track->process->subject).selected)
            draw_value(canvas, each->track, time_ns, each->value);
}

/* Processes and threads. */

/* The creator's call is no event, so the arrow leaves it when the thread starts. */
static void draw_thread_start(struct canvas *canvas, const struct step *step)
{
    const struct thread *thread = trace_thread(canvas->trace, step->event->thread);
    struct mark start = mark_of_step(canvas, step, "thread", "thread_start");
    uint64_t flow = canvas_new_flow(canvas);
    if (thread->creator != NO_ID && stream_takes_thread(canvas->stream, thread->creator)) {
        struct mark creation = mark_of_step(canvas, step, "thread", "thread_create");
        creation.flow_out = flow;
        detail_stack(canvas, step->event->stack);
        draw_instant(canvas, canvas_thread(canvas, thread->creator), creation);
        start.flows_in = &flow;
        start.flow_in_count = 1;
    }
    detail_number(canvas, "tid", (uint64_t)thread->tid);
    draw_instant(canvas, canvas_thread(canvas, thread->id), start);
}

static void draw_process_event(struct canvas *canvas, const struct step *step)
{
    const struct event *event = step->event;
    const struct process *process = trace_process(canvas->trace, event->process);
    if (event->kind == EVENT_PROCESS_START) {
        detail_number(canvas, "pid", (uint64_t)process->pid);
        detail_text(canvas, "executable", process->executable);
    } else if (event->kind == EVENT_FORK && event->fork.child_pid) {
        detail_number(canvas, "child_pid", event->fork.child_pid);
    } else if (event->kind == EVENT_EXEC) {
        detail_text(canvas, "path", process->exec_target);
    } else if (event->kind == EVENT_PROCESS_EXIT) {
        detail_text(canvas, "end", process_end_name(process->end));
    } else if (event->kind == EVENT_MODE) {
        detail_text(canvas, "mode", trace_mode_name((unsigned)event->mode.mode));
    }
    detail_stack(canvas, event->stack);
    mark_on_thread(canvas, step, "process", event_kind_name(event->kind));
}

static void draw_event(const struct drawing *drawing, const struct step *step)
{
    const struct event *event = step->event;
    struct canvas *canvas = drawing->canvas;
    switch (event->kind) {
    case EVENT_THREAD_START:
        draw_thread_start(canvas, step);
        break;
    case EVENT_THREAD_EXIT:
        mark_on_thread(canvas, step, "thread", event_kind_name(event->kind));
        break;
    case EVENT_PROCESS_START:
    case EVENT_FORK:
    case EVENT_EXEC:
    case EVENT_PROCESS_EXIT:
    case EVENT_MODE:
        draw_process_event(canvas, step);
        break;
    case EVENT_LOST:
        if (event->lost.count)
            detail_number(canvas, "count", event->lost.count);
        if (event->lost.words)
            detail_number(canvas, "words", event->lost.words);
        mark_on_thread(canvas, step, "lost", "events lost");
        break;
    case EVENT_INSTANT:
    case EVENT_CUSTOM:
        detail_fields(canvas, event->payload);
        mark_on_thread(canvas, step, event_kind_name(event->kind),
                       trace_name(canvas->trace, event->name_id)->text);
        break;
    case EVENT_LABEL:
        if (payload_text(event->payload))
            mark_on_thread(canvas, step, "label", payload_text(event->payload));
        break;
    default:
        if (event_is_of_named_heap(event) && drawing->settings->every_call)
            draw_named_heap_call(canvas, step);
    }
}

static void take_step(void *state, const struct step *step)
{
    struct drawing *drawing = state;
    const struct event *event = step->event;
    if (step->flags & STEP_OPENS_WINDOW)
        open_window(drawing, event->time_ns);
    if (event_is(event, HEAP_CALL | OF_MAPPING)) {
        if (step->flags & STEP_SHOWN)
            draw_call(drawing, step);
        return;
    }
    if (!step_is_direct(step))
        return;
    task_tracks_take(drawing->tasks, step);
    if (event->kind == EVENT_COUNTER)
        set_counter(drawing, event);
    else if (step->flags & STEP_SHOWN)
        draw_event(drawing, step);
}

/* Totals. */

static void detail_figure(struct canvas *canvas, const char *name, struct figure figure)
{
    if (figure.known && !figure.estimated)
        detail_number(canvas, name, figure.value);
}

/* These are exact even where the counters are not. */
static void draw_totals(struct canvas *canvas, const struct tally *tally)
{
    struct stats *stats = stats_new(tally, true);
    FOR_EACH (const struct process_stats, each, stats->processes) {
        struct mark mark = {.time_ns = stats->times.to_ns, .category = "process", .name = "totals"};
        if (each->process->end_ns)
            mark.time_ns = CLAMP(each->process->end_ns, stats->times.from_ns, mark.time_ns);
        detail_figure(canvas, "allocations", each->figures.allocations);
        detail_figure(canvas, "frees", each->figures.frees);
        detail_figure(canvas, "bytes_allocated", each->figures.bytes_allocated);
        detail_figure(canvas, "peak_bytes", each->figures.peak_bytes);
        detail_figure(canvas, "live_bytes", each->figures.live_bytes);
        if (!each->figures.uncounted_loss)
            detail_number(canvas, "lost_events", each->figures.lost_events);
        draw_instant(canvas, canvas_process(canvas, each->process->id)->main, mark);
    }
    stats_free(stats);
}

void draw_timeline(struct export_job *job, struct canvas *canvas)
{
    const struct export_settings *settings = job->settings;
    struct drawing drawing = {
        .canvas = canvas,
        .settings = settings,
        .memory = memory_tracks_new(canvas, settings->resolution_ns, settings->every_call),
        .tasks = task_tracks_new(canvas),
        .counters =
            owned_table(stream_owner(job->stream), g_int64_hash, g_int64_equal, g_free, g_free),
    };
    struct span_observer observer = {
        .begin = begin_span, .end = end_span, .step = take_step, .state = &drawing};
    stream_follow_spans(job->stream, &observer);
    stream_add_consumer_of(job->stream, OF_HEAP_OVER_TIME, memory_tracks_take, drawing.memory);
    export_read(job);

    uint64_t end_ns = stream_times(job->stream).to_ns;
    task_tracks_finish(drawing.tasks, end_ns);
    memory_tracks_finish(drawing.memory, end_ns);
    draw_totals(canvas, job->tally);
    canvas_name_tracks(canvas);
}
