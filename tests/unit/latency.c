#include "tests/unit/unit.h"

#include <math.h>

#include "reader/analyses/latency/latency.h"
#include "tests/unit/scene.h"

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void percentiles_agree_with_sorting(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t count = 1; count < 300000; count = count * 3 + 1) {
        g_autofree uint64_t *values = g_new(uint64_t, count);
        struct histogram halves[2] = {0};
        for (size_t i = 0; i < count; i++) {
            values[i] = (uint64_t)exp2(g_rand_double_range(random, -1, 44));
            histogram_add(&halves[i % 2], values[i]);
        }
        histogram_merge(&halves[0], &halves[1]);
        struct distribution found = histogram_distribution(&halves[0]);
        qsort(values, count, sizeof *values, compare_values);

        assert_int_equal(found.min, values[0]);
        assert_int_equal(found.at_percentile[PERCENTILE_COUNT - 1], values[count - 1]);
        for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
            double rank =
                ceil((double)count * g_ascii_strtod(percentiles[i].name, NULL) / 100 - 1e-9);
            uint64_t exact = values[(size_t)rank - 1];
            assert_in_range(found.at_percentile[i], exact - exact / 2000, exact + exact / 2000);
        }
        histogram_clear(&halves[0]);
        histogram_clear(&halves[1]);
    }
}

static void the_extremes_have_buckets(G_GNUC_UNUSED void **state)
{
    struct histogram histogram = {0};
    histogram_add(&histogram, 0);
    histogram_add(&histogram, UINT64_MAX);
    assert_int_equal(histogram_value_at(&histogram, 500000), 0);
    assert_int_equal(histogram_value_at(&histogram, 500001), UINT64_MAX);
    histogram_clear(&histogram);
}

static void time_last_call(struct scene *scene, uint32_t duration_ns)
{
    struct event *event = &g_array_index(scene->events, struct event, scene->events->len - 1);
    event->flags |= EVENT_TIMED;
    event->duration_ns = duration_ns;
    scene_process(scene)->timed = true;
}

static struct latency *measure(struct scene *scene)
{
    struct stream *stream = scene_stream(scene);
    struct tally *tally = tally_new(stream);
    struct call_times *calls = call_times_new(stream, 2);
    struct span_times *spans = span_times_new(stream);
    struct collector_times *collector = collector_times_new(stream);
    scene_play(scene);
    struct latency *latency = latency_new(tally, calls, spans, collector);
    return latency;
}

static void calls_have_their_mean_deviation_and_slowest(void **state)
{
    static const uint32_t durations[] = {400, 200, 900, 400, 500, 700, 400, 500};
    struct scene *scene = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(durations); i += 2) {
        scene_alloc(scene, 0x1000, 10 + i, "main");
        time_last_call(scene, durations[i]);
        scene_free(scene, 0x1000);
        time_last_call(scene, durations[i + 1]);
    }
    scene_alloc(scene, 0x1000, 1, "main");

    struct latency *latency = measure(scene);
    assert_int_equal(latency->all_calls.count, 8);
    assert_int_equal(latency->untimed_calls, 1);
    assert_float_equal(latency->all_calls.mean, 500, 1e-3);
    assert_float_equal(latency->all_calls.deviation, 200, 1e-3);
    assert_int_equal(g_array_index(latency->calls, struct call_time, 0).distribution.total, 2200);
    assert_int_equal(latency->slowest->len, 2);
    assert_int_equal(g_array_index(latency->slowest, struct slow_call, 0).size, 12);
    assert_int_equal(g_array_index(latency->slowest, struct slow_call, 1).size, 14);
    assert_int_equal(g_array_index(latency->slowest, struct slow_call, 1).event.kind, EVENT_FREE);
    latency_free(latency);
}

static void a_thread_lives_within_the_window(void **state)
{
    struct scene *scene = *state;
    struct thread *main_thread = scene->thread;
    scene_process(scene)->clock_cost_ns = 20;
    scene_alloc(scene, 0x1000, 1, "main");
    time_last_call(scene, 7000);
    scene->settings.from = scene_moment(scene);
    scene_free(scene, 0x1000);
    time_last_call(scene, 100);
    scene_start_thread(scene, "worker");
    uint64_t started_ns = scene->now_ns;
    scene_alloc(scene, 0x2000, 1, "work");
    time_last_call(scene, 5000);
    scene_add(scene, EVENT_THREAD_EXIT);
    scene->thread = main_thread;
    uint64_t end_ns = scene->now_ns;
    scene_end_process(scene, END_EXIT);

    struct latency *latency = measure(scene);
    const struct thread_time *times = (const struct thread_time *)latency->threads->data;
    assert_int_equal(times[0].total_ns, 5000);
    assert_in_range(times[0].lifetime_ns, end_ns - started_ns, end_ns - started_ns + SCENE_STEP_NS);
    assert_int_equal(times[1].total_ns, 100);
    assert_int_equal(times[1].clock_ns, 20);
    assert_int_equal(times[1].lifetime_ns,
                     end_ns - SCENE_START_NS - scene->settings.from.distance_ns);
    latency_free(latency);
}

static void add_edge(struct scene *scene, enum event_kind kind)
{
    uint32_t name = trace_intern_name(scene->trace, &(struct name){.text = "request"});
    scene_add(scene, kind)->name_id = name;
}

static void cut_spans_are_counted_apart(void **state)
{
    struct scene *scene = *state;
    add_edge(scene, EVENT_BEGIN);
    add_edge(scene, EVENT_END);
    add_edge(scene, EVENT_BEGIN);
    add_edge(scene, EVENT_END);
    scene_lose(scene, 1);
    add_edge(scene, EVENT_BEGIN);

    struct latency *latency = measure(scene);
    const struct span_time *time = &g_array_index(latency->spans, struct span_time, 0);
    assert_int_equal(time->whole.count, 1);
    assert_int_equal(time->whole.max, SCENE_STEP_NS);
    assert_int_equal(time->cut, 2);
    assert_int_equal(time->cut_by[SPAN_CUT_BY_LOSS], 1);
    assert_int_equal(time->cut_by[SPAN_STILL_OPEN], 1);
    latency_free(latency);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_agree_with_sorting),
        cmocka_unit_test(the_extremes_have_buckets),
        scene_test(calls_have_their_mean_deviation_and_slowest),
        scene_test(a_thread_lives_within_the_window),
        scene_test(cut_spans_are_counted_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
