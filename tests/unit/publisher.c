#include "reader/server/publisher.h"

/* Last, since cmocka takes the name `fail`. */
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

enum { PATIENCE_ROUNDS = 3000, ROUND_US = 10000 };

/* As a page that waits. Returns whether it got something new. */
static bool take_news(struct publisher *publisher, struct dashboard *dashboard, uint64_t *version)
{
    struct server_settings settings;
    publisher_describe(publisher, &settings);
    for (int round = 0; round < PATIENCE_ROUNDS; round++) {
        g_autoptr(GBytes) status = mailbox_take(settings.statuses, version, ROUND_US);
        if (status)
            return true;
        publisher_attend(publisher, dashboard);
    }
    return false;
}

/* A killed process is known to have ended only after a while, and its end has an earlier time. */
static void an_end_that_moves_no_time_is_published(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, 4096, 100, "main");
    struct stream *stream = scene_stream(scene);
    struct dashboard *dashboard =
        dashboard_new(stream, scene->symbols, (struct analysis_settings){0}, NULL);
    dashboard->phase = DASHBOARD_LIVE;
    struct publisher *publisher = publisher_new();
    uint64_t version = 0;
    guint before_end = scene->events->len;
    stream_feed(stream, (const struct event *)scene->events->data, before_end);
    stream_reach(stream, scene->now_ns + 100 * SCENE_STEP_NS);
    assert_true(take_news(publisher, dashboard, &version));

    scene_end_process(scene, END_UNKNOWN);
    stream_feed(stream, &g_array_index(scene->events, struct event, before_end),
                scene->events->len - before_end);
    assert_true(take_news(publisher, dashboard, &version));
    stream_finish(stream);
    publisher_free(publisher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scene_test(an_end_that_moves_no_time_is_published)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
