/* The counting rules, through the stream and the stats analysis. */
#include "tests/unit/unit.h"

#include "reader/analyses/stats.h"
#include "tests/unit/scene.h"

#define assert_figure(figure, expected)             \
    do {                                            \
        assert_true((figure).known);                \
        assert_int_equal((figure).value, expected); \
    } while (0)

enum { A = 0x1000, B = 0x2000, C = 0x3000, D = 0x4000 };

static struct figures count(struct scene *scene)
{
    struct tally *tally = tally_new(scene_stream(scene));
    scene_play(scene);
    struct stats *stats = stats_new(tally, true);
    struct figures figures = stats->all;
    stats_free(stats);
    return figures;
}

static void a_realloc_is_one_free_and_one_allocation(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 100, NULL);
    uint64_t peak_ns = scene->now_ns;
    scene_realloc(scene, A, B, 300);
    scene_realloc(scene, B, B, 50);
    scene_alloc(scene, A, 250, NULL);
    scene_free(scene, A);
    struct figures all = count(scene);
    assert_true(figures_are_complete(&all));
    assert_int_equal(all.events, 6);
    assert_figure(all.allocations, 4);
    assert_figure(all.frees, 3);
    assert_figure(all.bytes_allocated, 700);
    assert_figure(all.peak_bytes, 300);
    assert_figure(all.peak_time_ns, peak_ns);
    assert_figure(all.live_blocks, 1);
    assert_figure(all.live_bytes, 50);
    assert_false(all.peak_rss_bytes.known);
}

static void an_unknown_free_is_inherited_only_after_fork(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 100, NULL);
    scene_free(scene, B);
    scene_start_process(scene, ORIGIN_FORK, "prog");
    scene_free(scene, A);
    scene_realloc(scene, C, D, 7);
    struct figures all = count(scene);
    assert_figure(all.unmatched_frees, 1);
    assert_figure(all.inherited_frees, 2);
    assert_figure(all.frees, 3);
    assert_figure(all.live_bytes, 107);
}

static void blocks_leave_the_sum_at_exit_and_exec(void **state)
{
    struct scene *scene = *state;
    struct thread *parent = scene->thread;
    scene_alloc(scene, A, 10, NULL);
    scene_start_process(scene, ORIGIN_FORK, "prog");
    scene_alloc(scene, A, 500, NULL);
    scene_end_process(scene, END_EXEC);
    scene_start_process(scene, ORIGIN_EXEC, "other");
    scene_alloc(scene, A, 400, NULL);
    scene_end_process(scene, END_EXIT);
    scene->thread = parent;
    scene_alloc(scene, B, 300, NULL);
    struct figures all = count(scene);
    assert_figure(all.peak_bytes, 510);
    assert_figure(all.live_bytes, 310); /* of the one that still runs */

    scene->settings.processes = (char *[]){"other", NULL};
    assert_figure(count(scene).peak_bytes, 400);
    scene->settings.processes = (char *[]){"101", NULL};
    assert_figure(count(scene).live_bytes, 900);
    scene->settings.processes = (char *[]){"nobody", NULL};
    assert_figure(count(scene).allocations, 0);
    assert_string_equal(scene->trace->notes->pdata[0], "no process matches 'nobody'");
}

static void an_allocation_at_a_live_address_replaces_the_block(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 100, NULL);
    scene_alloc(scene, B, 20, NULL);
    scene_alloc(scene, A, 30, NULL);
    scene_realloc(scene, A, B, 5);
    struct figures all = count(scene);
    assert_figure(all.frees, 1);
    assert_figure(all.peak_bytes, 120);
    assert_figure(all.live_blocks, 1);
    assert_figure(all.live_bytes, 5);
}

static void mappings_are_split_and_replaced(void **state)
{
    struct scene *scene = *state;
    scene_map(scene, A, 0x8000);
    scene_unmap(scene, B, 0x2000);
    scene_map(scene, C, 0x2000);
    scene_map(scene, 0x20000, 0x3000);
    scene_map(scene, 0x40000, 0x100000);
    g_array_index(scene->events, struct event, scene->events->len - 1).flags = 0;
    struct figures all = count(scene);
    assert_figure(all.peak_mapped_bytes, 0x8000 - 0x1000 + 0x3000);
    assert_figure(all.peak_bytes, 0);
}

static void totals_stay_exact_after_loss(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 100, NULL);
    scene_alloc(scene, B, 200, NULL);
    scene_lose(scene, 2);
    scene_free(scene, A);
    struct figures all = count(scene);
    assert_false(figures_are_complete(&all));
    assert_int_equal(all.lost_events, 2);
    assert_int_equal(all.events, 2);
    assert_figure(all.allocations, 2);
    assert_figure(all.bytes_allocated, 300);
    assert_int_equal(all.size_classes[size_class_of(200)], 1);
    assert_false(all.peak_bytes.known || all.peak_time_ns.known || all.live_bytes.known ||
                 all.unmatched_frees.known || all.peak_mapped_bytes.known);

    scene->settings.threads = (char *[]){"wholly lost", NULL};
    assert_false(count(scene).allocations.known);
    scene->settings.threads = NULL;
    scene->settings.min_size = 150;
    assert_false(count(scene).allocations.known);
}

static void counters_mode_is_complete_but_a_pause_is_not(void **state)
{
    struct scene *scene = *state;
    scene_process(scene)->start_mode = MODE_COUNTERS;
    scene_process(scene)->totals.allocations = 9;
    struct figures all = count(scene);
    assert_true(figures_are_complete(&all));
    assert_figure(all.allocations, 9);
    assert_false(all.peak_bytes.known || all.live_blocks.known);

    scene_add(scene, EVENT_MODE)->mode.mode = MODE_PAUSED;
    scene_add(scene, EVENT_MODE)->mode.mode = MODE_FULL;
    all = count(scene);
    assert_false(figures_are_complete(&all));
}

static void a_damaged_trace_gives_what_is_intact(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 100, NULL);
    scene_process(scene)->totals = (struct process_totals){0};
    scene->trace->damaged = true;
    struct figures all = count(scene);
    assert_false(figures_are_complete(&all));
    assert_figure(all.allocations, 1);
    assert_false(all.live_bytes.known);
}

static void what_was_not_traced_is_never_clean(void **state)
{
    struct scene *scene = *state;
    struct untraced_program program = {.reason = "it is static"};
    g_array_append_val(scene->trace->untraced, program);
    struct figures all = count(scene);
    assert_false(figures_are_complete(&all));
    assert_figure(all.allocations, 0);

    g_array_set_size(scene->trace->untraced, 0);
    scene_process(scene)->untraced = "it has its own allocator";
    all = count(scene);
    assert_false(figures_are_complete(&all));
    assert_false(all.allocations.known || all.peak_bytes.known || all.live_bytes.known);
}

static void size_filters_select_blocks(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 99, NULL);
    scene_realloc(scene, A, B, 100);
    scene_realloc(scene, B, C, 200);
    scene_realloc(scene, C, C, 201);
    scene_free(scene, C);
    scene_free(scene, D);
    scene_start_thread(scene, "idle");
    scene->settings.min_size = 100;
    scene->settings.max_size = 200;
    struct figures all = count(scene);
    assert_figure(all.allocations, 2);
    assert_figure(all.frees, 2);
    assert_figure(all.peak_bytes, 200);
    assert_figure(all.live_blocks, 0);
    assert_figure(all.unmatched_frees, 0);
    assert_int_equal(all.threads, 2);
}

static void a_thread_keeps_only_what_nobody_freed(void **state)
{
    struct scene *scene = *state;
    scene_start_thread(scene, "producer");
    scene_alloc(scene, A, 100, NULL);
    scene_alloc(scene, B, 10, NULL);
    scene_start_thread(scene, "consumer");
    scene_free(scene, A);

    scene->settings.threads = (char *[]){"producer", NULL};
    struct figures all = count(scene);
    assert_figure(all.frees, 0);
    assert_figure(all.live_bytes, 10);
    assert_int_equal(all.threads, 1);

    scene->settings.threads = (char *[]){"102", NULL};
    all = count(scene);
    assert_figure(all.frees, 1);
    assert_figure(all.unmatched_frees, 0);
    assert_figure(all.peak_bytes, 0);
}

static void a_function_selects_the_blocks_allocated_within_it(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 1, "grow;parse;main");
    scene_alloc(scene, B, 20, "grow;parse_more;main");
    scene_alloc(scene, C, 300, "parse;main");
    scene_alloc(scene, D, 4000, NULL);
    scene_free(scene, A);
    scene_free(scene, B);
    scene->settings.functions = (char *[]){"parse", NULL};
    struct figures all = count(scene);
    assert_figure(all.bytes_allocated, 301);
    assert_figure(all.frees, 1);
    scene->settings.functions = (char *[]){"pars*", NULL};
    assert_figure(count(scene).bytes_allocated, 321);
}

static void a_window_counts_its_calls_and_the_whole_heap(void **state)
{
    struct scene *scene = *state;
    scene_alloc(scene, A, 5000, NULL);
    scene_alloc(scene, B, 100, NULL);
    scene_alloc(scene, D, 40, NULL);
    scene_free(scene, A);
    uint64_t from_ns = scene->now_ns;
    scene->settings.from = scene_moment(scene);
    scene_free(scene, B);
    scene->settings.to = scene_moment(scene);
    scene_alloc(scene, C, 3, NULL);
    scene_alloc(scene, A, 9000, NULL);
    scene_free(scene, C);
    struct figures all = count(scene);
    assert_int_equal(all.events, 2);
    assert_figure(all.allocations, 1);
    assert_figure(all.frees, 1);
    assert_figure(all.peak_bytes, 140);
    assert_figure(all.peak_time_ns, from_ns);
    assert_figure(all.live_bytes, 43);

    scene->settings.from = (struct moment){MOMENT_BEFORE_END, SCENE_STEP_NS};
    scene->settings.to.base = MOMENT_UNSET;
    assert_figure(count(scene).bytes_allocated, 9000);
}

static void loss_spoils_only_the_windows_that_it_may_touch(void **state)
{
    struct scene *scene = *state;
    struct moment early = scene_moment(scene);
    scene_alloc(scene, A, 1, NULL);
    struct moment just_before = scene_moment(scene);
    scene_alloc(scene, B, 2, NULL);
    scene_alloc(scene, C, 3, NULL);
    scene_lose(scene, 1);
    struct moment after = scene_moment(scene);
    scene_alloc(scene, D, 4, NULL);

    scene->settings.to = early;
    assert_figure(count(scene).live_bytes, 1);
    scene->settings.to = just_before;
    assert_false(count(scene).allocations.known);
    scene->settings.to.base = MOMENT_UNSET;
    scene->settings.from = after;
    assert_figure(count(scene).bytes_allocated, 4);
    assert_false(count(scene).live_bytes.known);
}

static void a_tree_can_peak_while_no_process_does(void **state)
{
    struct scene *scene = *state;
    struct thread *parent = scene->thread;
    scene_alloc(scene, A, 100, NULL);
    scene_free(scene, A);
    scene_start_process(scene, ORIGIN_FORK, "prog");
    scene_alloc(scene, A, 90, NULL);
    scene->thread = parent;
    scene_alloc(scene, A, 5, NULL);
    uint64_t peak_ns = scene->now_ns;
    scene_alloc(scene, B, 20, NULL);
    scene_free(scene, B);
    struct figures all = count(scene);
    assert_figure(all.peak_bytes, 115);
    assert_figure(all.peak_time_ns, peak_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(a_realloc_is_one_free_and_one_allocation),
        scene_test(an_unknown_free_is_inherited_only_after_fork),
        scene_test(blocks_leave_the_sum_at_exit_and_exec),
        scene_test(an_allocation_at_a_live_address_replaces_the_block),
        scene_test(a_tree_can_peak_while_no_process_does),
        scene_test(mappings_are_split_and_replaced),
        scene_test(totals_stay_exact_after_loss),
        scene_test(counters_mode_is_complete_but_a_pause_is_not),
        scene_test(a_damaged_trace_gives_what_is_intact),
        scene_test(what_was_not_traced_is_never_clean),
        scene_test(size_filters_select_blocks),
        scene_test(a_thread_keeps_only_what_nobody_freed),
        scene_test(a_function_selects_the_blocks_allocated_within_it),
        scene_test(a_window_counts_its_calls_and_the_whole_heap),
        scene_test(loss_spoils_only_the_windows_that_it_may_touch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
