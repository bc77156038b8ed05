#include "reader/analyses/history/thread_activity.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"

/* A list that reaches its limit loses half of its entries. */
enum { MOST_SPANS = 6000, MOST_MARKS = 2000 };

static struct thread_life *life_of(struct thread_activity *threads, uint32_t thread)
{
    return array_slot(threads->lives, struct thread_life, thread);
}

static uint64_t length_of(const struct thread_span *span)
{
    return span->end_ns - span->begin_ns;
}

static int longer_first(const void *left, const void *right)
{
    return larger_first(length_of(left), length_of(right));
}

/* Every span that is kept is at least as long as every one that was dropped. So those kept within a
 * range of time are its longest. */
static void keep_span(void *state, struct span *span)
{
    struct thread_activity *threads = state;
    if (!span->shown)
        return;
    struct thread_span kept = {span->thread,   span->name,  span->depth, span->cut != SPAN_WHOLE,
                               span->begin_ns, span->end_ns};
    if (threads->dropped_spans && length_of(&kept) <= threads->longest_dropped_ns) {
        threads->dropped_spans++;
        return;
    }
    life_of(threads, span->thread)->has_spans = true;
    g_array_append_val(threads->spans, kept);
    if (threads->spans->len < MOST_SPANS)
        return;
    g_array_sort(threads->spans, longer_first);
    threads->longest_dropped_ns =
        length_of(&g_array_index(threads->spans, struct thread_span, MOST_SPANS / 2));
    threads->dropped_spans += MOST_SPANS / 2;
    g_array_set_size(threads->spans, MOST_SPANS / 2);
}

static void keep_mark(struct thread_activity *threads, GArray *marks, const struct step *step)
{
    const struct event *event = step->event;
    if (!(step->flags & STEP_SHOWN))
        return;
    struct thread_mark mark = {event->thread, event_has_name(event) ? event->name_id : NO_ID,
                               event->kind, event->time_ns};
    g_array_append_val(marks, mark);
    if (marks->len < MOST_MARKS)
        return;
    g_array_remove_range(marks, 0, MOST_MARKS / 2);
    threads->dropped_marks += MOST_MARKS / 2;
}

static void follow_step(struct thread_activity *threads, const struct step *step)
{
    const struct event *event = step->event;
    struct thread_life *life = life_of(threads, event->thread);
    if (!life->begin_ns)
        life->begin_ns = event->time_ns;
    if (event->kind == EVENT_THREAD_EXIT)
        life->end_ns = event->time_ns;
    if (event_is(event, MARKS_THREAD))
        keep_mark(threads, threads->lifecycle, step);
    else if (event->kind == EVENT_INSTANT || event->kind == EVENT_CUSTOM)
        keep_mark(threads, threads->instants, step);
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++)
        if (step_is_direct(step) && step->event->thread != NO_ID)
            follow_step(state, step);
}

static void move_marks(const GArray *marks, const struct merge *merge)
{
    FOR_EACH (struct thread_mark, mark, marks)
        mark->thread = merge->thread_heirs[mark->thread];
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct thread_activity *threads = state;
    g_array_set_size(threads->lives, merge->thread_count);
    for (uint32_t id = 0; id < merge->thread_count; id++) {
        struct thread_life *own = life_of(threads, id);
        struct thread_life *heir = life_of(threads, merge->thread_heirs[id]);
        if (own == heir || !own->begin_ns)
            continue;
        heir->begin_ns = heir->begin_ns ? MIN(heir->begin_ns, own->begin_ns) : own->begin_ns;
        *own = (struct thread_life){0};
    }
    FOR_EACH (struct thread_span, span, threads->spans)
        span->thread = merge->thread_heirs[span->thread];
    move_marks(threads->lifecycle, merge);
    move_marks(threads->instants, merge);
}

struct thread_activity *thread_activity_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct thread_activity *threads = owned_new(owner, struct thread_activity);
    threads->lives = owned_array(owner, sizeof(struct thread_life));
    threads->spans = owned_array(owner, sizeof(struct thread_span));
    threads->lifecycle = owned_array(owner, sizeof(struct thread_mark));
    threads->instants = owned_array(owner, sizeof(struct thread_mark));
    stream_follow_spans(stream, &(struct span_observer){.end = keep_span, .state = threads});
    stream_add_consumer(stream, follow_steps, threads);
    stream_follow_merges(stream, follow_merge, threads);
    return threads;
}
