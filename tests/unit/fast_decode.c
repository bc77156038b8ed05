/* The fast decoding gives the events that the general one does, on rings of random records. */
#include "tests/unit/unit.h"

#include "reader/sources/ring/ring_reader.h"
#include "ringbuf/write/fixed.h"
#include "tests/ring/story.h"

enum { SEEDS = 150, MOST_LANES = 3, ADDRESSES = 16 };

struct writer {
    struct ring_lane lane;
    bool may_release; /* its last record said so, and its next must be the outcome */
};

static uint32_t below(GRand *random, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)limit);
}

/* Few, so that one lane often gets what another is about to release. */
static uint64_t some_address(GRand *random)
{
    return (1 + (uint64_t)below(random, ADDRESSES)) << (below(random, 50) ? 4 : 40);
}

static void write_hint(struct ring_lane *lane, enum ring_record_kind kind, uint64_t address)
{
    ring_lane_write(lane, &(struct ring_general_record){.kind = kind, .words = {address, 1}});
}

/* Most have the fixed form; the rest are all that makes the fast way stop or stand back. Returns
 * whether it had that form. */
static bool write_call(struct story_ring *ring, struct writer *writer, GRand *random)
{
    struct ring_lane *lane = &writer->lane;
    bool frees = writer->may_release || g_rand_boolean(random);
    uint32_t stack = below(random, STORY_STORED_STACKS + 1);
    struct ring_heap_record record = {
        .kind = frees ? RING_FREE : RING_ALLOC,
        .call = frees ? CALL_FREE : CALL_MALLOC,
        .address = some_address(random),
        .size = frees ? 0 : below(random, UINT16_MAX + 1000),
        .duration = RING_NOT_TIMED,
        .stack.stored = frees || !stack ? 0 : ring->stored_stacks[stack - 1],
    };
    uint32_t oddity = below(random, 100);
    writer->may_release = oddity == 0 && !writer->may_release;
    if (writer->may_release) {
        write_hint(lane, RING_MAY_RELEASE, record.address);
        return false;
    }
    if (oddity == 1)
        write_hint(lane, RING_SAMPLE, record.address);
    if (oddity == 2)
        record.duration = below(random, 1000);
    if (oddity == 3) {
        record.kind = RING_REALLOC;
        record.old_address = some_address(random);
    }
    if ((oddity < 2 || oddity > 4) &&
        ring_lane_write_fixed(lane, record.kind, record.call, record.address, record.size,
                              record.stack.stored))
        return true;
    ring_lane_write_heap(lane, &record);
    return false;
}

/* The larger ones wrap. Returns how many records have the fixed form. */
static unsigned write_ring(struct story_ring *ring, GRand *random)
{
    story_ring_create(ring, below(random, 2) ? TRACE_CLOCK_MONOTONIC : TRACE_CLOCK_COARSE, false);
    struct writer writers[MOST_LANES] = {0};
    uint32_t lane_count = 1 + below(random, MOST_LANES);
    for (uint32_t i = 0; i < lane_count; i++) {
        assert_true(ring_lane_init(&writers[i].lane, &ring->writer));
        ring_lane_set_owner(&writers[i].lane, i + 1, (int32_t)i + 1);
    }
    unsigned fixed = 0;
    for (uint32_t turns = below(random, 150); turns > 0; turns--) {
        struct writer *writer = &writers[below(random, lane_count)];
        for (uint32_t calls = below(random, 80); calls > 0; calls--)
            fixed += write_call(ring, writer, random);
    }
    ring_writer_close(&ring->writer);
    return fixed;
}

static GArray *read_ring(char *path, bool avoids_fast_decode)
{
    static char *argv[] = {"story", NULL};
    const struct ring_entry entry = {.path = path, .executable = argv[0], .argv = argv};
    struct ring_file *file = ring_file_open(path, false, NULL, NULL);
    assert_non_null(file);
    struct trace *trace = trace_new();
    struct expected_children *children = expected_children_new(trace);
    struct ring_reader *reader = ring_reader_open(trace, &entry, file, NO_ID, children, false);
    reader->merger.avoids_fast_decode = avoids_fast_decode;

    GArray *events = g_array_new(false, false, sizeof(struct event));
    struct event_buffer *buffer = ring_reader_events(reader);
    for (ring_reader_begin_round(reader); ring_reader_fill(reader); buffer->taken = buffer->count)
        g_array_append_vals(events, event_buffer_next(buffer), buffer->count - buffer->taken);
    /* That would be the rows' totals disagreeing with what this way has counted. */
    assert_false(trace->damaged);
    ring_reader_close(reader);
    expected_children_free(children);
    trace_free(trace);
    return events;
}

static void assert_same_event(const struct event *a, const struct event *b)
{
    assert_int_equal(a->kind, b->kind);
    assert_int_equal(a->time_ns, b->time_ns);
    assert_int_equal(a->thread, b->thread);
    assert_int_equal(a->stack, b->stack);
    assert_int_equal(a->call, b->call);
    assert_int_equal(a->flags, b->flags);
    assert_int_equal(a->duration_ns, b->duration_ns);
    assert_memory_equal(a->words, b->words, sizeof a->words);
}

static void both_ways_give_the_same_events(void **state)
{
    (void)state;
    static struct story_ring ring;
    unsigned fixed = 0;
    unsigned events = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        fixed += write_ring(&ring, random);
        g_autoptr(GArray) fast = read_ring(ring.path, false);
        g_autoptr(GArray) general = read_ring(ring.path, true);
        story_ring_remove(&ring);
        assert_int_equal(fast->len, general->len);
        for (guint i = 0; i < fast->len; i++)
            assert_same_event(&g_array_index(fast, struct event, i),
                              &g_array_index(general, struct event, i));
        events += fast->len;
    }
    assert_true(events > 100 * SEEDS && fixed > events / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ways_give_the_same_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
