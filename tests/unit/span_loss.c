/* Tasks move between threads that lose events at random, and report that late. Each end knows the
 * time of its true beginning. */
#include "tests/unit/unit.h"

#include "reader/stream/stream.h"
#include "tests/unit/scene.h"

enum { THREADS = 3, TASKS = 5, DEEPEST = 4, STEPS = 100000 };

struct open_spans {
    uint64_t begin_ns[DEEPEST];
    unsigned depth;
};

struct worker {
    struct thread *thread;
    uint64_t task;
    struct open_spans own;
    bool losing, has_lost;
};

struct world {
    struct scene *scene;
    GRand *random;
    struct worker workers[THREADS];
    struct open_spans tasks[TASKS + 1];
    uint64_t written_turns[TASKS + 1], read_turns[TASKS + 1];
    GHashTable *true_beginnings; /* by the time of the end */
    unsigned whole, cut;
};

static unsigned below(struct world *world, unsigned limit)
{
    return g_rand_int(world->random) % limit;
}

/* NULL if it is lost. */
static struct event *write_event(struct world *world, struct worker *worker, enum event_kind kind)
{
    struct scene *scene = world->scene;
    scene->thread = worker->thread;
    if (worker->losing) {
        worker->has_lost = true;
        scene->now_ns += SCENE_STEP_NS;
        return NULL;
    }
    if (worker->has_lost)
        scene_add(scene, EVENT_LOST)->lost.count = 1;
    worker->has_lost = false;
    return scene_add(scene, kind);
}

static void switch_task(struct world *world, struct worker *worker)
{
    uint64_t task = below(world, TASKS + 1);
    for (unsigned i = 0; i < THREADS; i++)
        task = world->workers[i].task == task ? 0 : task;
    uint64_t from = worker->task;
    worker->task = task;
    world->written_turns[from] = own_turn_on_leaving(world->written_turns[from], from);
    world->written_turns[task] = own_next_turn(world->written_turns[task], task);

    struct event *event = write_event(world, worker, EVENT_TASK_SWITCH);
    if (!event)
        return;
    event->task.id = task;
    event->task.other = from;
    world->read_turns[from] = own_turn_on_leaving(world->read_turns[from], from);
    if (task &&
        own_missed_turn(&world->read_turns[task], task, (uint16_t)world->written_turns[task]))
        event->flags = EVENT_MISSED_TURN;
}

static void begin_or_end(struct world *world, struct worker *worker)
{
    struct open_spans *open = worker->task ? &world->tasks[worker->task] : &worker->own;
    bool begins = below(world, DEEPEST) >= open->depth;
    write_event(world, worker, begins ? EVENT_BEGIN : EVENT_END);
    uint64_t time_ns = world->scene->now_ns - SCENE_STEP_NS;
    if (begins)
        open->begin_ns[open->depth++] = time_ns;
    else
        g_hash_table_insert(world->true_beginnings, GSIZE_TO_POINTER(time_ns),
                            GSIZE_TO_POINTER(open->begin_ns[--open->depth]));
}

static void check_span(void *state, struct span *span)
{
    struct world *world = state;
    if (span->cut) {
        world->cut++;
        return;
    }
    world->whole++;
    void *begin_ns = g_hash_table_lookup(world->true_beginnings, GSIZE_TO_POINTER(span->end_ns));
    assert_int_equal(span->begin_ns, GPOINTER_TO_SIZE(begin_ns));
}

static void no_span_is_paired_with_anothers_end(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    g_autoptr(GHashTable) beginnings = g_hash_table_new(NULL, NULL);
    struct world world = {.scene = *state, .random = random, .true_beginnings = beginnings};
    trace_intern_name(world.scene->trace, &(struct name){.text = "all alike"});
    for (unsigned i = 0; i < THREADS; i++)
        world.workers[i].thread = scene_start_thread(world.scene, NULL);
    for (unsigned step = 0; step < STEPS; step++) {
        struct worker *worker = &world.workers[below(&world, THREADS)];
        worker->losing ^= !below(&world, worker->losing ? 8 : 80);
        if (below(&world, 4))
            begin_or_end(&world, worker);
        else
            switch_task(&world, worker);
    }

    stream_follow_spans(scene_stream(world.scene),
                        &(struct span_observer){.end = check_span, .state = &world});
    scene_play(world.scene);
    assert_true(world.cut > 0 && world.whole > world.cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scene_test(no_span_is_paired_with_anothers_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
