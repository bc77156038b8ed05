#include "reader/analyses/history/thread_lanes.h"

#include "reader/base/order.h"

/* A list that reaches its limit loses half of its entries. */
enum { MOST_SPANS = 6000, MOST_MARKS = 2000 };

static struct lane_life *life_of(struct thread_lanes *lanes, uint32_t thread)
{
    if (G_UNLIKELY(thread >= lanes->lives->len))
        g_array_set_size(lanes->lives, thread + 1);
    return &g_array_index(lanes->lives, struct lane_life, thread);
}

static uint64_t length_of(const struct lane_span *span)
{
    return span->end_ns - span->begin_ns;
}

static int longer_first(const void *left, const void *right)
{
    return larger_first(length_of(left), length_of(right));
}

static void keep_span(void *state, struct span *span)
{
    struct thread_lanes *lanes = state;
    if (!span->shown)
        return;
    struct lane_span kept = {span->thread,   span->name,  span->depth, span->cut != SPAN_WHOLE,
                             span->begin_ns, span->end_ns};
    if (lanes->dropped_spans && length_of(&kept) <= lanes->longest_dropped_ns) {
        lanes->dropped_spans++;
        return;
    }
    life_of(lanes, span->thread)->has_spans = true;
    g_array_append_val(lanes->spans, kept);
    if (lanes->spans->len < MOST_SPANS)
        return;
    g_array_sort(lanes->spans, longer_first);
    lanes->longest_dropped_ns =
        length_of(&g_array_index(lanes->spans, struct lane_span, MOST_SPANS / 2));
    lanes->dropped_spans += MOST_SPANS / 2;
    g_array_set_size(lanes->spans, MOST_SPANS / 2);
}

static void keep_mark(struct thread_lanes *lanes, GArray *marks, const struct step *step)
{
    const struct event *event = step->event;
    if (!(step->flags & STEP_SHOWN))
        return;
    struct lane_mark mark = {event->thread, event_has_name(event) ? event->name_id : NO_ID,
                             event->kind, event->time_ns};
    g_array_append_val(marks, mark);
    if (marks->len < MOST_MARKS)
        return;
    g_array_remove_range(marks, 0, MOST_MARKS / 2);
    lanes->dropped_marks += MOST_MARKS / 2;
}

static void follow_step(struct thread_lanes *lanes, const struct step *step)
{
    const struct event *event = step->event;
    struct lane_life *life = life_of(lanes, event->thread);
    if (!life->begin_ns)
        life->begin_ns = event->time_ns;
    switch (event->kind) {
    case EVENT_THREAD_EXIT:
        life->end_ns = event->time_ns;
        G_GNUC_FALLTHROUGH;
    case EVENT_THREAD_START:
    case EVENT_PROCESS_START:
    case EVENT_FORK:
    case EVENT_EXEC:
    case EVENT_PROCESS_EXIT:
    case EVENT_MODE:
    case EVENT_LOST:
        keep_mark(lanes, lanes->lifecycle, step);
        break;
    case EVENT_INSTANT:
    case EVENT_CUSTOM:
        keep_mark(lanes, lanes->instants, step);
        break;
    default:
        break;
    }
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++)
        if (!(step->flags & (STEP_OPENS_WINDOW | STEP_LEFT_OVER)) && step->event->thread != NO_ID)
            follow_step(state, step);
}

struct thread_lanes *thread_lanes_new(struct stream *stream)
{
    struct thread_lanes *lanes = g_new0(struct thread_lanes, 1);
    lanes->lives = g_array_new(false, true, sizeof(struct lane_life));
    lanes->spans = g_array_new(false, false, sizeof(struct lane_span));
    lanes->lifecycle = g_array_new(false, false, sizeof(struct lane_mark));
    lanes->instants = g_array_new(false, false, sizeof(struct lane_mark));
    lanes->pairing = spans_new(stream, &(struct span_observer){.end = keep_span, .state = lanes});
    stream_add_consumer(stream, follow_steps, lanes);
    return lanes;
}

void thread_lanes_finish(struct thread_lanes *lanes)
{
    spans_finish(lanes->pairing);
}

void thread_lanes_free(struct thread_lanes *lanes)
{
    spans_free(lanes->pairing);
    g_array_unref(lanes->lives);
    g_array_unref(lanes->spans);
    g_array_unref(lanes->lifecycle);
    g_array_unref(lanes->instants);
    g_free(lanes);
}
