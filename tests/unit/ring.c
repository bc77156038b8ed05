/* The real writer and the real reader on tiny rings, taking turns as a seed decides. */
#include "tests/unit/unit.h"

#include "reader/sources/ring/ring_reader.h"
#include "ringbuf/write/tables.h"
#include "tests/ring/story.h"

enum { SEEDS = 120, STEPS = 150, MAX_LANES = 12, MAX_THREADS = MAX_LANES + STEPS + 1 };
enum { SCRIBBLE = 0xa5, SCRIBBLE_SIZE = 64 };

struct writer {
    struct ring_lane lane;
    uint32_t thread;
    uint8_t *stopped_at; /* it is suspended within an event that it has begun to store here */
};

struct run {
    struct story_ring ring;
    struct writer writers[MAX_LANES];
    uint32_t threads;
    uint64_t written[MAX_THREADS];

    struct ring_entry entry;
    struct trace *trace;
    struct expected_children *children;
    struct ring_reader *reader;
    uint64_t accounted[MAX_THREADS]; /* delivered + lost, by tid; 0 is for forgotten threads */
    uint64_t delivered, lost, last_ns;
};

static void start_thread(struct run *run, struct writer *writer)
{
    writer->thread = ++run->threads;
    ring_lane_set_owner(&writer->lane, writer->thread, (int32_t)writer->thread);
}

static void start_writing(struct run *run, int lanes, enum trace_clock clock)
{
    memset(run, 0, sizeof *run);
    story_ring_create(&run->ring, clock, false);
    run->ring.writer.header->identity.process.pid = 1;
    run->ring.writer.header->checksum = 0; /* the tests go on changing the header */
    for (int i = 0; i < lanes; i++) {
        assert_true(ring_lane_init(&run->writers[i].lane, &run->ring.writer));
        start_thread(run, &run->writers[i]);
    }
}

static void start_reading(struct run *run)
{
    static char *argv[] = {"story", NULL};
    struct ring_file *file = ring_file_open(run->ring.path, false, NULL, NULL);
    assert_non_null(file);
    run->entry = (struct ring_entry){.path = run->ring.path, .executable = argv[0], .argv = argv};
    run->trace = trace_new();
    run->children = expected_children_new(run->trace);
    run->reader = ring_reader_open(run->trace, &run->entry, file, NO_ID, run->children, false);
    ring_reader_begin_round(run->reader);
}

static void end_run(struct run *run)
{
    assert_false(run->trace->damaged);
    ring_reader_close(run->reader);
    expected_children_free(run->children);
    trace_free(run->trace);
    story_ring_remove(&run->ring);
}

static void suspend(struct writer *writer)
{
    if (!writer->stopped_at)
        writer->stopped_at = ring_lane_open(&writer->lane, &(struct ring_stack){0}, 0);
    if (writer->stopped_at)
        memset(writer->stopped_at, SCRIBBLE, SCRIBBLE_SIZE);
}

static void resume(struct writer *writer)
{
    if (!writer->stopped_at)
        return;
    struct ring_lane *lane = &writer->lane;
    assert_int_equal(lane->block->control, lane->control | RING_BLOCK_WRITING);
    for (size_t i = 0; i < SCRIBBLE_SIZE; i++)
        assert_int_equal(writer->stopped_at[i], SCRIBBLE);
    ring_lane_publish(lane, writer->stopped_at);
    writer->stopped_at = NULL;
}

static void write_events(struct run *run, struct writer *writer, int count)
{
    resume(writer);
    while (count-- > 0)
        story_write(&run->ring, &writer->lane, writer->thread, run->written[writer->thread]++);
}

static void check_allocation(const struct trace *trace, const struct event *event,
                             struct story_event expected)
{
    assert_int_equal(event->block.address, expected.address);
    assert_int_equal(event->block.size, expected.size);
    uint32_t stack = event->stack;
    for (uint32_t i = expected.depth; i-- > 0; stack = trace_stack(trace, stack).caller)
        assert_int_equal(trace_frame(trace, trace_stack(trace, stack).frame)->offset,
                         expected.frames[i] + 1);
    assert_int_equal(stack, NO_STACK);
}

/* Each event must be the very one that follows those delivered and those reported lost. */
static void check_event(struct run *run, const struct event *event)
{
    uint32_t tid = (uint32_t)trace_thread(run->trace, event->thread)->tid;
    assert_in_range(tid, 0, run->threads);
    assert_true(event->time_ns >= run->last_ns);
    run->last_ns = event->time_ns;
    if (event->kind == EVENT_LOST) {
        run->accounted[tid] += event->lost.count;
        run->lost += event->lost.count;
    } else if (event->kind == EVENT_ALLOC) {
        check_allocation(run->trace, event, story_event(tid, run->accounted[tid]++));
        run->delivered++;
    }
}

/* Reads some batches, and begins another round if this one is done. */
static void read_events(struct run *run, int batches)
{
    struct ring_reader *reader = run->reader;
    struct event_buffer *buffer = ring_reader_events(reader);
    for (; batches > 0 && ring_reader_fill(reader); batches--)
        while (!event_buffer_is_empty(buffer))
            check_event(run, &buffer->events[buffer->taken++]);
    if (batches > 0 && !reader->finished)
        ring_reader_begin_round(reader);
}

/* Suspended writers stay so, as if the process had been killed. */
static void read_to_the_end(struct run *run)
{
    ring_writer_close(&run->ring.writer);
    if (!run->reader)
        start_reading(run);
    while (!run->reader->finished)
        read_events(run, INT_MAX);
}

static void take_step(struct run *run, GRand *random, int lanes, bool threads_end)
{
    struct writer *writer = &run->writers[g_rand_int_range(random, 0, lanes)];
    int choice = g_rand_int_range(random, 0, 20);
    if (choice < 6) {
        suspend(writer);
    } else if (choice < 14) {
        write_events(run, writer, g_rand_int_range(random, 1, choice == 6 ? 1500 : 40));
    } else if (choice < 16 && threads_end) {
        resume(writer);
        start_thread(run, writer);
    } else if (run->reader) {
        read_events(run, g_rand_int_range(random, 1, 4));
    } else if (choice == 19) {
        start_reading(run);
    }
}

static void play(struct run *run, uint32_t seed, bool threads_end)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int lanes = g_rand_int_range(random, 1, MAX_LANES + 1);
    start_writing(run, lanes, g_rand_int_range(random, !RING_HAS_TSC, TRACE_CLOCK_COUNT));
    for (int step = 0; step < STEPS; step++)
        take_step(run, random, lanes, threads_end);
    /* Its end is known at once, and not at the next look at the lock. */
    run->ring.writer.header->end = RING_EXITED;
    read_to_the_end(run);
    end_run(run);
}

static void delivered_and_lost_add_up_for_each_thread(void **state)
{
    (void)state;
    static struct run run;
    uint64_t delivered = 0;
    uint64_t lost = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        play(&run, seed, false);
        assert_memory_equal(run.accounted, run.written, sizeof run.written);
        delivered += run.delivered;
        lost += run.lost;
    }
    assert_true(delivered > lost / 10 && lost > delivered / 10);
}

/* A lane remembers only its present owner, so those that came and went unseen share one count. */
static void losses_of_ended_threads_are_counted_once(void **state)
{
    (void)state;
    static struct run run;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        play(&run, seed, true);
        uint64_t forgotten = 0;
        for (uint32_t tid = 1; tid <= run.threads; tid++) {
            assert_true(run.accounted[tid] <= run.written[tid]);
            forgotten += run.written[tid] - run.accounted[tid];
        }
        assert_int_equal(run.accounted[0], forgotten);
    }
}

static void events_are_lost_while_every_block_is_being_written(void **state)
{
    (void)state;
    static struct run run;
    start_writing(&run, MAX_LANES, TRACE_CLOCK_MONOTONIC);
    uint32_t blocks = run.ring.writer.header->block_capacity;
    if (blocks >= MAX_LANES) {
        story_ring_remove(&run.ring);
        skip();
    }
    for (uint32_t i = 1; i <= blocks; i++)
        suspend(&run.writers[i]);
    write_events(&run, &run.writers[0], 5);
    resume(&run.writers[1]);
    write_events(&run, &run.writers[0], 3);
    read_to_the_end(&run);
    assert_int_equal(run.lost, 5);
    assert_int_equal(run.delivered, 3);
    end_run(&run);
}

/* What is left of a flight recorder was written long after the only anchors that precede it. */
static void times_after_a_loss_do_not_rest_on_the_first_rate(void **state)
{
    (void)state;
    static struct run run;
    if (!RING_HAS_TSC)
        skip();
    start_writing(&run, 1, TRACE_CLOCK_TSC);
    const uint64_t hour_of_ticks = UINT64_C(10000000000000);
    struct ring_anchor *anchors = run.ring.writer.header->anchors;
    anchors[1].stamp -= hour_of_ticks;
    anchors[0].stamp -= hour_of_ticks;

    write_events(&run, &run.writers[0], 5000);
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    read_to_the_end(&run);
    assert_true(run.lost > 0);
    assert_true(run.last_ns < now + 1000000);
    end_run(&run);
}

/* Whether the reader calls the ring damaged once `record` has been written to it. */
static bool is_refused(struct run *run, const struct ring_general_record *record)
{
    ring_lane_write(&run->writers[0].lane, record);
    read_to_the_end(run);
    bool damaged = run->trace->damaged;
    run->trace->damaged = false;
    end_run(run);
    return damaged;
}

static void a_stack_past_the_limit_is_refused(void **state)
{
    (void)state;
    static struct run run;
    uint32_t ids[RING_MAX_DEPTH + 1];
    for (uint32_t excess = 0; excess < 2; excess++) {
        start_writing(&run, 1, TRACE_CLOCK_MONOTONIC);
        for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
            ids[i] = run.ring.frames[i % STORY_FRAMES];
        struct ring_general_record record = {
            .kind = RING_THREAD_CREATE, .stack = {.ids = ids, .depth = RING_MAX_DEPTH + excess}};
        assert_int_equal(is_refused(&run, &record), excess);
    }
}

static void a_path_past_the_limit_is_refused(void **state)
{
    (void)state;
    static struct run run;
    for (uint32_t excess = 0; excess < 2; excess++) {
        start_writing(&run, 1, TRACE_CLOCK_MONOTONIC);
        struct ring_writer *writer = &run.ring.writer;
        ring_ref path = ring_table_add(writer, RING_MAX_TEXT + RING_TABLE_UNIT, RING_TABLE_UNIT);
        ring_ref module = ring_table_add(writer, sizeof(struct ring_module), RING_TABLE_UNIT);
        ((struct ring_text *)ring_table_at(writer, path))->length = RING_MAX_TEXT + excess;
        ((struct ring_module *)ring_table_at(writer, module))->path = path;
        struct ring_general_record record = {.kind = RING_MODULE_LOAD, .words = {module}};
        assert_int_equal(is_refused(&run, &record), excess);
    }
}

static void an_entry_that_is_larger_than_the_first_segments_lies_within_one(void **state)
{
    (void)state;
    static struct run run;
    start_writing(&run, 1, TRACE_CLOCK_MONOTONIC);
    struct ring_writer *writer = &run.ring.writer;
    uint64_t size = (5 << writer->tables.shift) / 2;
    uint64_t start = (uint64_t)ring_table_add(writer, size, RING_TABLE_UNIT) * RING_TABLE_UNIT;
    assert_int_equal(ring_area_segment(&writer->tables, start), 3);
    assert_int_equal(ring_area_segment(&writer->tables, start + size - 1), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delivered_and_lost_add_up_for_each_thread),
        cmocka_unit_test(losses_of_ended_threads_are_counted_once),
        cmocka_unit_test(events_are_lost_while_every_block_is_being_written),
        cmocka_unit_test(times_after_a_loss_do_not_rest_on_the_first_rate),
        cmocka_unit_test(a_stack_past_the_limit_is_refused),
        cmocka_unit_test(a_path_past_the_limit_is_refused),
        cmocka_unit_test(an_entry_that_is_larger_than_the_first_segments_lies_within_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
