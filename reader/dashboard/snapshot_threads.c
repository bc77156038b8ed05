/* The threads, with their spans and events. The page chooses which to draw for a range. */
#include "reader/base/containers.h"
#include "reader/dashboard/snapshot.h"

/* Threads for which there is no room share the last row, so that nothing is missing from a range.
 */
enum { MOST_ROWS = 2000, MOST_CELLS = 60000 };

struct rows {
    GPtrArray *threads; /* struct thread, those that matter most first */
    unsigned apart;     /* how many of them have a row to themselves */
    uint32_t *numbers;  /* by thread: 1 more than its row, or 0 */
};

static struct thread_life life_of(const struct snapshot *snapshot, const struct thread *thread)
{
    const GArray *lives = snapshot->dashboard->threads->lives;
    return thread->id < lives->len ? g_array_index(lives, struct thread_life, thread->id)
                                   : (struct thread_life){0};
}

static struct activity calls_of(const struct snapshot *snapshot, const struct thread *thread)
{
    const GArray *all = snapshot->dashboard->history->threads;
    return thread->id < all->len ? g_array_index(all, struct activity, thread->id)
                                 : (struct activity){0};
}

static uint64_t end_of(const struct snapshot *snapshot, const struct thread *thread)
{
    const struct process *process = trace_process(snapshot->stats->trace, thread->process);
    uint64_t end_ns = life_of(snapshot, thread).end_ns;
    if (!end_ns && process->end != END_RUNNING)
        end_ns = process->end_ns;
    return MIN(end_ns ? end_ns : UINT64_MAX, snapshot->stats->times.to_ns);
}

static struct rows choose_rows(const struct snapshot *snapshot)
{
    const GPtrArray *all = snapshot->stats->trace->threads;
    struct rows rows = {.threads = g_ptr_array_new(), .numbers = g_new0(uint32_t, all->len + 1)};
    /* The statistics leave out OCaml's domains, and sums of threads. */
    for (unsigned i = 0; i < all->len; i++) {
        const struct thread *thread = all->pdata[i];
        struct thread_life life = life_of(snapshot, thread);
        if (snapshot_has_process(snapshot, thread->process) &&
            (thread->is_sum ? life.begin_ns != 0 : thread_is_domain(thread) && life.has_spans))
            g_ptr_array_add(rows.threads, all->pdata[i]);
    }
    const GArray *busiest = snapshot->stats->threads;
    FOR_EACH (const struct thread_stats, entry, busiest) {
        const struct thread *thread = entry->thread;
        if (life_of(snapshot, thread).begin_ns)
            g_ptr_array_add(rows.threads, (void *)thread);
    }

    size_t cells = 0;
    for (unsigned i = 0; i < rows.threads->len; i++) {
        const struct thread *thread = rows.threads->pdata[i];
        cells += calls_of(snapshot, thread).count;
        bool fits = i < MOST_ROWS && cells <= MOST_CELLS;
        rows.apart += fits;
        rows.numbers[thread->id] = rows.apart + !fits;
    }
    return rows;
}

static void write_row(struct snapshot *snapshot, void *const *threads, unsigned count)
{
    struct activity calls = {0};
    uint64_t start_ns = UINT64_MAX;
    uint64_t end_ns = 0;
    for (unsigned i = 0; i < count; i++) {
        struct activity own = calls_of(snapshot, threads[i]);
        activity_add(&calls, &own, false);
        start_ns = MIN(start_ns, life_of(snapshot, threads[i]).begin_ns);
        end_ns = MAX(end_ns, end_of(snapshot, threads[i]));
    }
    struct json *json = &snapshot->json;
    const struct thread *first = threads[0];
    json_open(json, NULL, '{');
    json_unsigned(json, "count", count);
    snapshot_text(snapshot, "name", trace_thread_name(snapshot->stats->trace, first));
    json_signed(json, "tid", first->tid);
    snapshot_time(snapshot, "start", start_ns);
    snapshot_time(snapshot, "end", end_ns);
    json_open(json, "allocations", '[');
    for (uint32_t i = 0; i < calls.count; i++) {
        json_unsigned(json, NULL, calls.cells[i].slice);
        json_unsigned(json, NULL, calls.cells[i].allocated.blocks);
    }
    json_close(json, ']');
    json_close(json, '}');
    activity_clear(&calls);
}

static void write_spans(struct snapshot *snapshot, const struct rows *rows, const GArray *spans)
{
    struct json *json = &snapshot->json;
    const struct trace *trace = snapshot->stats->trace;
    FOR_EACH (const struct thread_span, span, spans) {
        const struct name *name = trace_name(trace, span->name);
        if (!rows->numbers[span->thread])
            continue;
        json_open(json, NULL, '{');
        json_unsigned(json, "row", rows->numbers[span->thread] - 1);
        if (rows->numbers[span->thread] > rows->apart)
            snapshot_text(snapshot, "thread",
                          trace_thread_name(trace, trace_thread(trace, span->thread)));
        json_signed(json, "tid", trace_thread(trace, span->thread)->tid);
        snapshot_text(snapshot, "name", name->text);
        snapshot_time(snapshot, "start", span->begin_ns);
        snapshot_time(snapshot, "end", span->end_ns);
        json_unsigned(json, "depth", span->depth);
        json_bool(json, "collector", name->category == CATEGORY_COLLECTOR);
        json_bool(json, "cut", span->cut);
        json_close(json, '}');
    }
}

static void write_marks(struct snapshot *snapshot, const struct rows *rows, const GArray *marks)
{
    FOR_EACH (const struct thread_mark, mark, marks) {
        if (!rows->numbers[mark->thread])
            continue;
        json_open(&snapshot->json, NULL, '{');
        json_unsigned(&snapshot->json, "row", rows->numbers[mark->thread] - 1);
        json_string(&snapshot->json, "kind", event_kind_name(mark->kind));
        if (mark->name != NO_ID)
            snapshot_text(snapshot, "name", trace_name(snapshot->stats->trace, mark->name)->text);
        snapshot_time(snapshot, "time", mark->time_ns);
        json_close(&snapshot->json, '}');
    }
}

void snapshot_threads(struct snapshot *snapshot)
{
    struct json *json = &snapshot->json;
    const struct thread_activity *activity = snapshot->dashboard->threads;
    struct rows rows = choose_rows(snapshot);
    json_open(json, "threads", '[');
    for (unsigned i = 0; i < rows.apart; i++)
        write_row(snapshot, rows.threads->pdata + i, 1);
    if (rows.apart < rows.threads->len)
        write_row(snapshot, rows.threads->pdata + rows.apart, rows.threads->len - rows.apart);
    json_close(json, ']');

    json_open(json, "spans", '[');
    write_spans(snapshot, &rows, activity->spans);
    json_close(json, ']');
    json_open(json, "marks", '[');
    write_marks(snapshot, &rows, activity->lifecycle);
    write_marks(snapshot, &rows, activity->instants);
    json_close(json, ']');

    json_open(json, "leftOut", '{');
    json_unsigned(json, "marks", activity->dropped_marks);
    json_unsigned(json, "spans", activity->dropped_spans);
    json_unsigned(json, "longestSpan", activity->longest_dropped_ns);
    json_close(json, '}');
    g_ptr_array_unref(rows.threads);
    g_free(rows.numbers);
}
