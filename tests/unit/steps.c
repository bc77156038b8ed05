/* What the stream decides about each step, and that its consumers agree. */
#include "tests/unit/unit.h"

#include "reader/analyses/analysis.h"
#include "reader/analyses/history/history.h"
#include "tests/unit/scene.h"

enum { SAMPLE_BYTES = 512, SEEDS = 12, ROUNDS = 30000 };

static struct event *last_event(const struct scene *scene)
{
    return &g_array_index(scene->events, struct event, scene->events->len - 1);
}

static void mark_as_sample(const struct scene *scene)
{
    last_event(scene)->flags = 1 << EVENT_SAMPLE_SHIFT;
}

static void change_mode(struct scene *scene, enum trace_mode mode)
{
    scene_add(scene, EVENT_MODE)->mode.mode = mode;
}

/* Random traces. */

static unsigned below(GRand *random, unsigned limit)
{
    return g_rand_int(random) % limit;
}

static void write_rare_event(struct scene *scene, GRand *random, bool with_gaps)
{
    static const enum trace_mode modes[] = {MODE_FULL, MODE_FULL, MODE_SAMPLED, MODE_PAUSED};
    uint64_t page = (uint64_t)below(random, 40) << 12;
    unsigned choice = below(random, 100);
    if (choice < 30)
        scene_map(scene, page, (uint64_t)below(random, 5) << 12);
    else if (choice < 60)
        scene_unmap(scene, page, 1 << 12);
    else if (choice < 96)
        scene_add(scene, EVENT_RSS)->rss.bytes = page;
    else if (choice < 99)
        change_mode(scene, modes[below(random, G_N_ELEMENTS(modes) - !with_gaps)]);
    else if (with_gaps)
        scene_add(scene, EVENT_LOST)->lost.count = 1;
}

/* Three threads in two processes, whose addresses collide and are often unknown. The seed also
 * decides whether calls go missing, and whether the tables are large enough for prefetching. */
static void write_random_trace(struct scene *scene, unsigned seed)
{
    static const char *const stacks[] = {"a;main", "b;main", "c;b;main"};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    unsigned addresses = seed % 3 ? 300 : 100000;
    scene_process(scene)->sample_bytes = SAMPLE_BYTES;
    scene_start_thread(scene, "second");
    scene_start_process(scene, ORIGIN_FORK, "prog");
    scene_process(scene)->sample_bytes = SAMPLE_BYTES;
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (!below(random, 20))
            scene->thread = trace_thread(scene->trace, below(random, 3));
        uint64_t address = below(random, addresses);
        unsigned choice = below(random, 100);
        if (choice < 60)
            scene_alloc(scene, address, below(random, 1000), stacks[below(random, 3)]);
        else if (choice < 65)
            scene_realloc(scene, address, address + below(random, 2), below(random, 1000));
        else if (choice < 98)
            scene_free(scene, address);
        else if (seed % 3)
            write_rare_event(scene, random, seed % 2);
        if (choice < 65 && !below(random, 3))
            mark_as_sample(scene);
    }
    scene_end_process(scene, END_EXIT);
}

static void for_each_random_trace(void (*check)(struct scene *scene))
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        void *scene;
        scene_set_up(&scene);
        write_random_trace(scene, seed);
        check(scene);
        scene_tear_down(&scene);
    }
}

/* All that a step says, without what its flags leave undefined. */
struct logged_step {
    uint64_t time_ns, flags, cause;
    struct amount added, removed;
    struct step_levels levels;
    struct block released;
};

static void log_steps(void *log, const struct step *steps, size_t count)
{
    enum { MOVES_LEVEL = STEP_CHANGES_HEAP | STEP_CHANGES_MAPPED | STEP_SETS_RSS };
    for (const struct step *step = steps; step < steps + count; step++) {
        struct logged_step logged = {.time_ns = step->event->time_ns,
                                     .flags = step->flags,
                                     .cause = step->cause,
                                     .added = step->added,
                                     .removed = step->removed};
        if (step->flags & MOVES_LEVEL)
            logged.levels = step->levels;
        if (step->flags & (STEP_MATCHED | STEP_REMOVES_BLOCK | STEP_REMOVES_MAPPING))
            logged.released = step->released;
        g_array_append_val((GArray *)log, logged);
    }
}

/* The first event of a batch never takes the fast path. */
static GArray *play_into_log(struct scene *scene, unsigned batch, struct memory_gauges *memory)
{
    GArray *log = g_array_new(false, false, sizeof(struct logged_step));
    stream_add_consumer(scene_stream(scene), log_steps, log);
    for (unsigned at = 0; at < scene->events->len; at += batch)
        stream_feed(scene->stream, &g_array_index(scene->events, struct event, at),
                    MIN(batch, scene->events->len - at));
    stream_finish(scene->stream);
    *memory = stream_memory(scene->stream);
    return log;
}

static void compare_paths(struct scene *scene)
{
    struct memory_gauges fast_memory;
    struct memory_gauges general_memory;
    g_autoptr(GArray) fast = play_into_log(scene, STREAM_BATCH, &fast_memory);
    g_autoptr(GArray) general = play_into_log(scene, 1, &general_memory);

    assert_true(fast->len > ROUNDS / 2);
    assert_int_equal(fast->len, general->len);
    assert_memory_equal(fast->data, general->data, fast->len * sizeof(struct logged_step));
    assert_memory_equal(&fast_memory, &general_memory, sizeof fast_memory);
}

static void compare_paths_under_filters(struct scene *scene)
{
    static char *threads[] = {"prog", NULL};
    compare_paths(scene);
    scene->settings.min_size = 300;
    compare_paths(scene);
    scene->settings.threads = threads;
    scene->settings.from = (struct moment){MOMENT_AFTER_START, ROUNDS / 3 * SCENE_STEP_NS};
    compare_paths(scene);
}

static void the_fast_path_makes_the_steps_of_the_general_one(G_GNUC_UNUSED void **state)
{
    for_each_random_trace(compare_paths_under_filters);
}

/* The plain sum of the steps' amounts. */
struct heap_sum {
    uint64_t level, peak;
};

static void sum_heap(void *state, const struct step *steps, size_t count)
{
    struct heap_sum *sum = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_OPENS_WINDOW)
            sum->peak = sum->level;
        if (!(step->flags & STEP_CHANGES_HEAP))
            continue;
        sum->level += step->added.bytes - step->removed.bytes;
        assert_int_equal(step->levels.all, sum->level);
        assert_int_equal((step->flags & STEP_PEAK_OF_ALL) != 0, sum->level > sum->peak);
        sum->peak = MAX(sum->peak, sum->level);
    }
}

static void compare_consumers(struct scene *scene)
{
    struct analysis *analysis = analysis_new(scene_stream(scene), scene->symbols, NULL);
    struct site_totals *labelled = site_totals_new(scene->stream, SITES_OF_HEAP_LABELLED);
    struct heap_sum sum = {0};
    stream_add_consumer(scene->stream, sum_heap, &sum);
    scene_play(scene);

    struct stats *stats = stats_new(analysis->tally, true);
    g_autoptr(GArray) points = timeline_points(analysis->timeline, 1);
    assert_int_equal(sum.level, 0);
    assert_int_equal(stats->all.peak_bytes.value, sum.peak);
    assert_int_equal(g_array_index(points, struct timeline_point, 0).highest[MEMORY_HEAP],
                     sum.peak);
    struct site_totals *tables[] = {analysis->totals, labelled};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        site_totals_set_scope(tables[i], &stats->live);
        struct amount live = site_totals_sum(tables[i], SITE_IN_SCOPE);
        assert_int_equal(site_totals_sum(tables[i], SITE_AT_PEAK).bytes, sum.peak);
        assert_int_equal(live.bytes, stats->all.live_bytes.value);
        assert_int_equal(live.blocks, stats->all.live_blocks.value);
        assert_int_equal(site_totals_sum(tables[i], SITE_ALLOCATED).blocks,
                         g_array_index(points, struct timeline_point, 0).allocations);
    }
    struct profile *peak = analysis_profile(analysis, &peak_metric);
    assert_int_equal(peak->certainty != ANSWER_UNKNOWN, stats->all.peak_bytes.known);
    assert_int_equal(peak->certainty == ANSWER_ESTIMATED, stats->all.peak_bytes.estimated);
    profile_free(peak);
    stats_free(stats);
}

static void compare_consumers_under_filters(struct scene *scene)
{
    compare_consumers(scene);
    scene->settings.from = (struct moment){MOMENT_AFTER_START, ROUNDS / 3 * SCENE_STEP_NS};
    scene->settings.min_size = 300;
    compare_consumers(scene);
}

static void all_consumers_find_one_peak_and_one_end(G_GNUC_UNUSED void **state)
{
    for_each_random_trace(compare_consumers_under_filters);
}

/* The filters on single blocks, against a choice made afterwards from all of them. */

struct choice {
    uint64_t address, older_than_ns;
    struct amount sum;
};

static void sum_chosen_blocks(void *state, const struct step *steps, size_t count)
{
    struct choice *choice = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct block *block = &step->released;
        if (step->flags & STEP_REMOVES_BLOCK &&
            step->event->time_ns - block->time_ns >= choice->older_than_ns &&
            (!choice->address || choice->address - block->address < MAX(block->size, 1)))
            amount_add(&choice->sum, step->removed);
    }
}

static void compare_filter_with_choice(struct scene *scene, struct choice afterwards)
{
    struct choice filtered = {0};
    scene->settings.address = scene->settings.older_than_ns = 0;
    stream_add_consumer(scene_stream(scene), sum_chosen_blocks, &afterwards);
    scene_play(scene);
    scene->settings.address = afterwards.address;
    scene->settings.older_than_ns = afterwards.older_than_ns;
    stream_add_consumer(scene_stream(scene), sum_chosen_blocks, &filtered);
    scene_play(scene);
    assert_true(afterwards.sum.blocks > 0);
    assert_int_equal(filtered.sum.blocks, afterwards.sum.blocks);
    assert_int_equal(filtered.sum.bytes, afterwards.sum.bytes);
}

static void filters_by_age_and_address_take_the_right_blocks(void **state)
{
    struct scene *scene = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned round = 0; round < 3 * ROUNDS; round++) {
        uint64_t address = 1 + below(random, below(random, 9) ? 50 : 5000);
        unsigned choice = below(random, 10);
        if (choice < 4)
            scene_alloc(scene, address, below(random, 20), "a;main");
        else if (choice < 5)
            scene_realloc(scene, address, address + below(random, 2), below(random, 20));
        else
            scene_free(scene, address);
    }
    scene_end_process(scene, END_EXIT);
    for (uint64_t steps = 1; steps < 2 * ROUNDS; steps *= 8)
        compare_filter_with_choice(scene, (struct choice){.older_than_ns = steps * SCENE_STEP_NS});
    compare_filter_with_choice(scene, (struct choice){.address = 30});
    compare_filter_with_choice(scene, (struct choice){.address = 30, 40 * SCENE_STEP_NS});
}

/* A change of mode. */

enum { KEPT = 100, KEPT_SIZE = 64 * SAMPLE_BYTES, FIRST_ADDRESS = 1 << 20 };

/* Blocks so large that each is a sample that stands for itself alone. A worker allocates them
 * within a span, and the main thread changes the mode and then frees one. */
static void write_change_to_sampled(struct scene *scene)
{
    struct thread *main_thread = scene->thread;
    scene_process(scene)->sample_bytes = SAMPLE_BYTES;
    scene->trace->has_user_events = true;
    trace_intern_name(scene->trace, &(struct name){.text = "request"});
    scene_start_thread(scene, "worker");
    scene_add(scene, EVENT_BEGIN);
    for (uint64_t i = 0; i < KEPT; i++) {
        scene_alloc(scene, FIRST_ADDRESS + i * KEPT_SIZE, KEPT_SIZE, "keep;main");
        mark_as_sample(scene);
    }
    scene_add(scene, EVENT_END);
    scene->thread = main_thread;
    change_mode(scene, MODE_SAMPLED);
    scene_free(scene, FIRST_ADDRESS);
}

static uint64_t detail_of(const struct profile *profile, const char *key)
{
    size_t index = 0;
    while (!g_str_equal(profile->metric->details[index].key, key))
        index++;
    return g_array_index(profile->main.sites, struct site, 0).details[index];
}

static void a_change_of_mode_frees_nothing(void **state)
{
    struct scene *scene = *state;
    write_change_to_sampled(scene);
    struct analysis *analysis = analysis_new(scene_stream(scene), scene->symbols, NULL);
    analysis_follow(analysis, &lifetime_metric);
    analysis_follow(analysis, &cross_thread_metric);
    analysis_follow(analysis, &span_metric);
    struct history *history = history_new(scene->stream);
    scene_play(scene);

    struct profile *lifetimes = analysis_profile(analysis, &lifetime_metric);
    assert_int_equal(detail_of(lifetimes, "not_freed"), KEPT - 1);
    assert_int_equal(detail_of(lifetimes, "longest_ns"), (KEPT + 2) * SCENE_STEP_NS);
    struct profile *handovers = analysis_profile(analysis, &cross_thread_metric);
    assert_int_equal(handovers->main.total.blocks, 1);
    struct profile *spans = analysis_profile(analysis, &span_metric);
    assert_int_equal(spans->main.total.blocks, KEPT);
    assert_int_equal(detail_of(spans, "live_bytes"), (KEPT - 1) * KEPT_SIZE);

    uint64_t deaths = 0;
    for (unsigned slice = history_catch_up(history); slice-- > 0;)
        for (size_t decade = 0; history->totals[slice].blocks && decade < LIFETIME_DECADES;
             decade++)
            deaths += history->totals[slice].blocks->lifetimes[decade];
    assert_int_equal(deaths, 1);

    profile_free(lifetimes);
    profile_free(handovers);
    profile_free(spans);
}

static void every_kind_of_event_has_its_traits(G_GNUC_UNUSED void **state)
{
    for (unsigned kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        struct event event = {.kind = (uint8_t)kind};
        assert_non_null(event_kind_name(kind));
        assert_int_equal(event_is_heap_call(&event), event_is(&event, HEAP_CALL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fast_path_makes_the_steps_of_the_general_one),
        cmocka_unit_test(all_consumers_find_one_peak_and_one_end),
        scene_test(filters_by_age_and_address_take_the_right_blocks),
        scene_test(a_change_of_mode_frees_nothing),
        cmocka_unit_test(every_kind_of_event_has_its_traits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
