#include "tests/unit/unit.h"

#include "reader/analyses/analysis.h"
#include "reader/base/units.h"
#include "tests/unit/scene.h"

enum { ROUNDS = 2000, LEAK_SIZE = 100 };

/* A server with a leak, a cache that fills, a queue that swells and drains, and a buffer that
 * grows. It frees everything at the end. */
static void write_server(struct scene *scene)
{
    enum { LEAKS = 1 << 20, CACHE = 2 << 20, QUEUE = 3 << 20, BUFFER = 4 << 20 };
    enum { CACHE_ROUNDS = ROUNDS / 2, QUEUE_LENGTH = 50, SPACING = 256 };
    scene_alloc(scene, BUFFER, 1, "buffer;main");
    for (uint64_t round = 0; round < ROUNDS; round++) {
        scene_alloc(scene, LEAKS + round * SPACING, LEAK_SIZE, "leak;main");
        uint64_t slot = CACHE + MIN(round, CACHE_ROUNDS) * SPACING;
        if (round > CACHE_ROUNDS)
            scene_free(scene, slot);
        else
            scene->now_ns += SCENE_STEP_NS;
        scene_alloc(scene, slot, 200, "cache;main");
        uint64_t place = QUEUE + round % QUEUE_LENGTH * SPACING;
        if (round / QUEUE_LENGTH % 2)
            scene_free(scene, place);
        else
            scene_alloc(scene, place, 250, "queue;main");
        scene_realloc(scene, BUFFER, BUFFER, 1);
    }
    for (uint64_t round = 0; round < ROUNDS; round++)
        scene_free(scene, LEAKS + round * SPACING);
    scene_end_process(scene, END_EXIT);
}

static void only_what_keeps_rising_is_growth(void **state)
{
    struct scene *scene = *state;
    write_server(scene);
    struct analysis *analysis = analysis_new(scene_stream(scene), scene->symbols, NULL);
    analysis_follow(analysis, &growth_metric);
    scene_play(scene);

    struct profile *profile = analysis_profile(analysis, &growth_metric);
    assert_int_equal(profile->main.sites->len, 1);
    const struct site *site = &g_array_index(profile->main.sites, struct site, 0);
    assert_int_equal(site->stack, scene_stack(scene, "leak;main"));
    uint64_t rate = LEAK_SIZE * SECOND_NS / (5 * SCENE_STEP_NS);
    assert_in_range(site->details[0], rate * 95 / 100, rate * 105 / 100);
    profile_free(profile);
}

static struct analysis *follow_everything(struct scene *scene, struct stream *stream)
{
    struct analysis *analysis = analysis_new(stream, scene->symbols, NULL);
    for (const struct metric *const *metric = all_metrics; *metric; metric++)
        analysis_follow(analysis, *metric);
    return analysis;
}

static void snapshots_do_not_change_the_final_answers(void **state)
{
    struct scene *scene = *state;
    write_server(scene);
    struct stream *stream = scene_stream(scene);
    struct analysis *watched = follow_everything(scene, stream);
    struct analysis *unwatched = follow_everything(scene, stream);
    for (unsigned done = 0; done < scene->events->len; done += STREAM_BATCH) {
        stream_feed(stream, &g_array_index(scene->events, struct event, done),
                    MIN(scene->events->len - done, STREAM_BATCH));
        for (const struct metric *const *metric = all_metrics; *metric; metric++)
            profile_free(analysis_profile(watched, *metric));
    }
    stream_finish(stream);

    for (const struct metric *const *metric = all_metrics; *metric; metric++) {
        struct profile *one = analysis_profile(watched, *metric);
        struct profile *other = analysis_profile(unwatched, *metric);
        bool needs_process = (*metric)->needs == NEEDS_SCAN || (*metric)->needs == NEEDS_RSS_SPLIT;
        assert_int_equal(one->certainty, needs_process ? ANSWER_UNKNOWN : ANSWER_EXACT);
        assert_int_equal(g_strcmp0(one->headline, other->headline), 0);
        assert_memory_equal(&one->main.total, &other->main.total, sizeof one->main.total);
        profile_free(one);
        profile_free(other);
    }
}

static void the_timeline_keeps_the_peak_and_every_call(void **state)
{
    struct scene *scene = *state;
    write_server(scene);
    struct analysis *analysis = analysis_new(scene_stream(scene), scene->symbols, NULL);
    scene_play(scene);

    g_autoptr(GArray) points = timeline_points(analysis->timeline, 7);
    assert_int_equal(points->len, 7);
    uint64_t peak = 0;
    uint64_t allocations = 0;
    uint64_t time_ns = stream_times(scene->stream).from_ns;
    for (unsigned i = 0; i < points->len; i++) {
        const struct timeline_point *point = &g_array_index(points, struct timeline_point, i);
        assert_int_equal(point->start_ns, time_ns);
        time_ns = point->end_ns;
        peak = MAX(peak, point->highest[MEMORY_HEAP]);
        allocations += point->allocations;
    }
    assert_int_equal(time_ns, stream_times(scene->stream).to_ns);
    assert_int_equal(peak, stream_memory(analysis->stream).heap.peak);
    assert_int_equal(allocations, scene_process(scene)->totals.allocations);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(only_what_keeps_rising_is_growth),
        scene_test(snapshots_do_not_change_the_final_answers),
        scene_test(the_timeline_keeps_the_peak_and_every_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
