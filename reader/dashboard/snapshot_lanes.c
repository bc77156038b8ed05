/* The busiest threads, each with its spans and events. */
#include "reader/dashboard/snapshot.h"

enum { MOST_LANES = 64 };

static void write_spans(struct snapshot *snapshot, const GArray *spans, uint32_t thread)
{
    struct json *json = &snapshot->json;
    json_open(json, "spans", '[');
    for (unsigned i = 0; i < spans->len; i++) {
        const struct lane_span *span = &g_array_index(spans, struct lane_span, i);
        if (span->thread != thread)
            continue;
        const struct name *name = trace_name(snapshot->stats->trace, span->name);
        json_open(json, NULL, '{');
        snapshot_text(snapshot, "name", name->text);
        snapshot_time(snapshot, "start", span->begin_ns);
        snapshot_time(snapshot, "end", span->end_ns);
        json_unsigned(json, "depth", span->depth);
        json_bool(json, "collector", name->category == CATEGORY_COLLECTOR);
        json_bool(json, "cut", span->cut);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_marks(struct snapshot *snapshot, const GArray *marks, uint32_t thread)
{
    for (unsigned i = 0; i < marks->len; i++) {
        const struct lane_mark *mark = &g_array_index(marks, struct lane_mark, i);
        if (mark->thread != thread)
            continue;
        json_open(&snapshot->json, NULL, '{');
        json_string(&snapshot->json, "kind", event_kind_name(mark->kind));
        if (mark->name != NO_ID)
            snapshot_text(snapshot, "name", trace_name(snapshot->stats->trace, mark->name)->text);
        snapshot_time(snapshot, "time", mark->time_ns);
        json_close(&snapshot->json, '}');
    }
}

static struct lane_life life_of(const struct snapshot *snapshot, const struct thread *thread)
{
    const GArray *lives = snapshot->dashboard->lanes->lives;
    return thread->id < lives->len ? g_array_index(lives, struct lane_life, thread->id)
                                   : (struct lane_life){0};
}

static uint64_t end_of(const struct snapshot *snapshot, const struct thread *thread)
{
    const struct process *process = trace_process(snapshot->stats->trace, thread->process);
    uint64_t end_ns = life_of(snapshot, thread).end_ns;
    if (!end_ns && process->end != END_RUNNING)
        end_ns = process->end_ns;
    return MIN(end_ns ? end_ns : UINT64_MAX, snapshot->stats->times.to_ns);
}

static void write_lane(struct snapshot *snapshot, const struct thread *thread)
{
    static const struct activity idle = {0};
    struct json *json = &snapshot->json;
    const struct trace *trace = snapshot->stats->trace;
    const struct thread_lanes *lanes = snapshot->dashboard->lanes;
    const GArray *activity = snapshot->dashboard->history->threads;
    json_open(json, NULL, '{');
    snapshot_text(snapshot, "name", trace_thread_name(trace, thread));
    json_signed(json, "tid", thread->tid);
    snapshot_time(snapshot, "start", life_of(snapshot, thread).begin_ns);
    snapshot_time(snapshot, "end", end_of(snapshot, thread));
    snapshot_activity(snapshot, thread->id < activity->len
                                    ? &g_array_index(activity, struct activity, thread->id)
                                    : &idle);
    write_spans(snapshot, lanes->spans, thread->id);
    json_open(json, "marks", '[');
    write_marks(snapshot, lanes->lifecycle, thread->id);
    write_marks(snapshot, lanes->instants, thread->id);
    json_close(json, ']');
    json_close(json, '}');
}

/* The statistics leave out OCaml's domains, which make no calls of their own. */
static void choose_domains(const struct snapshot *snapshot, GPtrArray *chosen)
{
    const GPtrArray *threads = snapshot->stats->trace->threads;
    for (unsigned i = 0; i < threads->len; i++) {
        const struct thread *thread = threads->pdata[i];
        if (thread_is_domain(thread) && life_of(snapshot, thread).has_spans)
            g_ptr_array_add(chosen, (void *)thread);
    }
}

/* Threads with spans first, and then those that allocate most. */
static void choose_threads(const struct snapshot *snapshot, bool with_spans, GPtrArray *chosen)
{
    const GArray *threads = snapshot->stats->threads;
    for (unsigned i = 0; i < threads->len; i++) {
        const struct thread *thread = g_array_index(threads, struct thread_stats, i).thread;
        struct lane_life life = life_of(snapshot, thread);
        if (life.begin_ns && life.has_spans == with_spans)
            g_ptr_array_add(chosen, (void *)thread);
    }
}

void snapshot_lanes(struct snapshot *snapshot)
{
    struct json *json = &snapshot->json;
    const struct thread_lanes *lanes = snapshot->dashboard->lanes;
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    choose_domains(snapshot, chosen);
    choose_threads(snapshot, true, chosen);
    choose_threads(snapshot, false, chosen);
    json_open(json, "lanes", '[');
    for (unsigned i = 0; i < MIN(chosen->len, MOST_LANES); i++)
        write_lane(snapshot, chosen->pdata[i]);
    json_close(json, ']');

    json_open(json, "leftOut", '{');
    json_unsigned(json, "threads", chosen->len - MIN(chosen->len, MOST_LANES));
    json_unsigned(json, "marks", lanes->dropped_marks);
    json_unsigned(json, "spans", lanes->dropped_spans);
    json_unsigned(json, "longestSpan", lanes->longest_dropped_ns);
    json_close(json, '}');
}
