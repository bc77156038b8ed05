#include "tests/unit/unit.h"

#include <inttypes.h>

#include "reader/analyses/tasks.h"
#include "reader/stream/stream.h"
#include "tests/unit/scene.h"

static struct event *add_named(struct scene *scene, enum event_kind kind, const char *name)
{
    uint32_t id = trace_intern_name(scene->trace, &(struct name){.text = name});
    struct event *event = scene_add(scene, kind);
    event->name_id = id;
    return event;
}

static void begin(struct scene *scene, const char *name)
{
    add_named(scene, EVENT_BEGIN, name);
}

static void end(struct scene *scene, const char *name)
{
    add_named(scene, EVENT_END, name);
}

static struct event *add_task(struct scene *scene, enum event_kind kind, uint64_t id,
                              uint64_t other)
{
    struct event *event = add_named(scene, kind, "task");
    event->task.id = id;
    event->task.other = other;
    return event;
}

struct log {
    const struct trace *trace;
    GString *text;
};

static void log_span(void *state, struct span *span)
{
    struct log *log = state;
    g_string_append(log->text, trace_name(log->trace, span->name)->text);
    if (span->cut)
        g_string_append_printf(log->text, " %s;", span_cut_name(span->cut));
    else
        g_string_append_printf(log->text, " %" PRIu64 "ms %" PRIu64 "B depth %u task %" PRIu64 ";",
                               (span->end_ns - span->begin_ns) / SCENE_STEP_NS,
                               span->bytes_allocated, span->depth, span->task);
}

static void assert_spans(struct scene *scene, const char *expected)
{
    struct log log = {scene->trace, g_string_new(NULL)};
    stream_follow_spans(scene_stream(scene),
                        &(struct span_observer){.end = log_span, .state = &log});
    scene_play(scene);
    assert_string_equal(log.text->str, expected);
    g_string_free(log.text, true);
}

static void spans_nest_and_include_inner_allocations(void **state)
{
    begin(*state, "a");
    scene_alloc(*state, 16, 100, NULL);
    begin(*state, "a");
    scene_alloc(*state, 32, 20, NULL);
    end(*state, "a");
    end(*state, "a");
    begin(*state, "b");
    assert_spans(*state, "a 2ms 20B depth 1 task 0;a 5ms 120B depth 0 task 0;b still_open;");
}

static void a_skipped_end_cuts_only_the_inner_span(void **state)
{
    begin(*state, "a");
    begin(*state, "b");
    end(*state, "a");
    assert_spans(*state, "b no_end;a 2ms 0B depth 0 task 0;");
}

static void loss_keeps_a_span_from_anothers_end(void **state)
{
    begin(*state, "a");
    end(*state, "a");
    begin(*state, "a");
    scene_lose(*state, 2);
    end(*state, "a");
    assert_spans(*state, "a loss;a no_beginning;");
}

static void a_pause_cuts_the_spans_of_every_thread(void **state)
{
    struct scene *scene = *state;
    struct thread *first = scene->thread;
    begin(scene, "a");
    scene_start_thread(scene, "other");
    scene_add(scene, EVENT_MODE)->mode.mode = MODE_PAUSED;
    scene_add(scene, EVENT_MODE)->mode.mode = MODE_FULL;
    scene->thread = first;
    end(scene, "a");
    assert_spans(scene, "a pause;a no_beginning;");
}

static void a_span_follows_its_task_to_another_thread(void **state)
{
    struct scene *scene = *state;
    add_task(scene, EVENT_TASK_SWITCH, 1, 0);
    begin(scene, "a");
    add_task(scene, EVENT_TASK_SWITCH, 2, 1);
    begin(scene, "a");
    scene_alloc(scene, 16, 7, NULL);
    scene_start_thread(scene, NULL);
    uint64_t started_ns = scene->now_ns;
    add_task(scene, EVENT_TASK_SWITCH, 1, 0);
    scene_alloc(scene, 32, 100, NULL);
    end(scene, "a");
    g_autofree char *expected = g_strdup_printf(
        "a %" PRIu64 "ms 100B depth 0 task 1;a still_open;",
        (started_ns - g_array_index(scene->events, struct event, 2).time_ns) / SCENE_STEP_NS + 2);
    assert_spans(scene, expected);
}

static void a_missed_turn_cuts_a_tasks_spans(void **state)
{
    add_task(*state, EVENT_TASK_SWITCH, 1, 0);
    begin(*state, "a");
    add_task(*state, EVENT_TASK_SWITCH, 0, 1);
    add_task(*state, EVENT_TASK_SWITCH, 1, 0)->flags = EVENT_MISSED_TURN;
    end(*state, "a");
    assert_spans(*state, "a loss;a no_beginning;");
}

static void a_task_is_busy_only_while_its_scheduler_is_awake(void **state)
{
    struct scene *scene = *state;
    add_task(scene, EVENT_TASK_CREATE, 1, 0);
    add_task(scene, EVENT_TASK_SWITCH, 1, 0);
    add_task(scene, EVENT_TASK_CREATE, 2, 1);
    add_task(scene, EVENT_TASK_SHOULD_RESOLVE, 2, 0);
    add_task(scene, EVENT_TASK_FORK, 1, 2);
    scene_add(scene, EVENT_SLEEP);
    scene_add(scene, EVENT_WAKE);
    add_task(scene, EVENT_TASK_RESOLVE, 1, 0);
    struct tasks *tasks = tasks_new(scene_stream(scene));
    scene_play(scene);
    tasks_finish(tasks);

    const struct task *first = tasks_find(tasks, 0, 1);
    const struct task *second = tasks_find(tasks, 0, 2);
    assert_int_equal(first->busy_ns, 5 * SCENE_STEP_NS);
    assert_int_equal(task_waiting_ns(first), 2 * SCENE_STEP_NS);
    assert_true(second->parent == first && !first->parent);
    assert_true(task_is_overdue(second) && !task_is_overdue(first));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(spans_nest_and_include_inner_allocations),
        scene_test(a_skipped_end_cuts_only_the_inner_span),
        scene_test(loss_keeps_a_span_from_anothers_end),
        scene_test(a_pause_cuts_the_spans_of_every_thread),
        scene_test(a_span_follows_its_task_to_another_thread),
        scene_test(a_missed_turn_cuts_a_tasks_spans),
        scene_test(a_task_is_busy_only_while_its_scheduler_is_awake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
