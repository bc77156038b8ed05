/* A record says the same in its fast form as in the general one. Two lanes get the same random
 * events, one of them by the fast forms where those apply, and what is decoded must agree. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "ringbuf/read/decoder.h"
#include "ringbuf/write/fixed.h"
#include "ringbuf/write/short_record.h"
#include "tests/ring/story.h"

/* Few enough for the smallest ring to hold them all, in several blocks. */
enum { SEEDS = 200, EVENTS = 400 };

struct side {
    struct story_ring ring;
    struct ring_lane lane;
    struct ring_record records[EVENTS];
    size_t count, in_fast_form;
    uint64_t earliest[EVENTS], latest[EVENTS]; /* the clock before and after each was written */
};

static struct side fast, general;

static void open_side(struct side *side, enum trace_clock clock)
{
    memset(side, 0, sizeof *side);
    story_ring_create(&side->ring, clock, false);
    assert_true(ring_lane_init(&side->lane, &side->ring.writer));
    ring_lane_set_owner(&side->lane, 1, 1);
}

static void decode_block(void *context, struct ring_copy *copy)
{
    struct side *side = context;
    struct ring_decoder decoder;
    ring_decoder_start(&decoder, copy);
    while (ring_decode_head(&decoder)) {
        struct ring_record record = {0};
        assert_true(ring_decode_body(&decoder, &record));
        if (record.kind == RING_OWNER || record.kind == RING_ANCHOR)
            continue;
        assert_true(side->count < EVENTS);
        assert_in_range(decoder.stamp, side->earliest[side->count], side->latest[side->count]);
        side->in_fast_form +=
            ring_tag_is_fixed(decoder.tag) ||
            (decoder.tag >= RING_FIRST_SHORT_RECORD && decoder.tag <= RING_LAST_REPEAT);
        side->records[side->count++] = record;
    }
    free(copy);
}

static void decode_side(struct side *side)
{
    static struct ring_view view;
    struct ring_cursor cursor;
    int fd = open(side->ring.path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(ring_view_open(&view, fd, side->ring.writer.header, true, false), 0);
    ring_cursor_init(&cursor, &view, false);
    ring_cursor_fetch(&cursor, SIZE_MAX, decode_block, side);
    ring_cursor_clear(&cursor);
    ring_view_close(&view);
    close(fd);
    assert_int_equal(side->count, EVENTS);
}

static void assert_sides_agree(void)
{
    for (size_t i = 0; i < EVENTS; i++) {
        const struct ring_record *a = &fast.records[i];
        const struct ring_record *b = &general.records[i];
        assert_int_equal(a->kind, b->kind);
        assert_int_equal(a->call, b->call);
        assert_memory_equal(a->words, b->words, sizeof a->words);
        assert_int_equal(a->has_stack, b->has_stack);
        assert_int_equal(a->stored_stack, b->stored_stack);
        assert_int_equal(a->text_length, b->text_length);
    }
    assert_int_equal(fast.lane.row->events, general.lane.row->events);
    assert_memory_equal(&fast.lane.row->totals, &general.lane.row->totals,
                        sizeof(struct ring_totals));
}

/* Of any length, and often at the edge of one. */
static uint64_t any_number(GRand *random)
{
    int bits = g_rand_int_range(random, 0, 64);
    if (g_rand_boolean(random))
        return (UINT64_C(1) << bits) + (uint64_t)g_rand_int_range(random, -1, 2);
    return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> bits;
}

static void write_heap_call(struct side *side, GRand *random)
{
    uint64_t step = any_number(random) & ((UINT64_C(1) << 34) - 1);
    static uint64_t address;
    address = !side->lane.row->events ? UINT64_C(1) << 46
                                      : address + (g_rand_boolean(random) ? step : -step);
    struct ring_heap_record record = {
        .kind = g_rand_boolean(random) ? RING_ALLOC : RING_FREE,
        .call = g_rand_int_range(random, 0, RING_TAG_CALL_MASK + 1),
        .address = address,
        .duration = RING_NOT_TIMED,
    };
    if (record.kind == RING_ALLOC) {
        record.size = any_number(random) & 0x3ffff;
        record.stack.stored =
            (ring_ref)(any_number(random) % (RING_MAX_TABLE_SIZE / RING_TABLE_UNIT));
    }
    if (side != &fast || !ring_lane_write_fixed(&side->lane, record.kind, record.call,
                                                record.address, record.size, record.stack.stored))
        ring_lane_write_heap(&side->lane, &record);
}

static void write_user_event(struct side *side, GRand *random)
{
    struct ring_short_record event = {
        .kind = g_rand_int_range(random, 0, USER_COUNTER_ADD + 1),
        .name = (ring_ref)g_rand_int_range(random, 1, 3) * 1000,
    };
    if (event.kind >= USER_COUNTER)
        event.value = any_number(random);
    if (event.kind == USER_COUNTER_ADD)
        event.amount = g_rand_boolean(random) ? any_number(random) : -any_number(random);
    bool tries_without_a_call = g_rand_boolean(random);

    if (side != &fast) {
        ring_lane_write(&side->lane, &(struct ring_general_record){
                                         .kind = RING_USER_EVENT,
                                         .words = {[USER_WORD_KIND] = event.kind,
                                                   [USER_WORD_NAME] = event.name,
                                                   [USER_WORD_FIRST] = event.value,
                                                   [USER_WORD_SECOND] = event.amount}});
    } else if (event.kind == USER_COUNTER_ADD) {
        _Atomic uint64_t total = event.value - event.amount;
        ring_lane_write_addition(&side->lane, event.name, &total, event.amount);
    } else if (!tries_without_a_call ||
               !ring_lane_try_short_record(&side->lane, &side->ring.writer, event)) {
        ring_lane_write_short_record(&side->lane, event);
    }
}

static void compare_forms(void (*write_one)(struct side *side, GRand *random))
{
    size_t in_fast_form = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        struct side *sides[] = {&fast, &general};
        for (size_t s = 0; s < G_N_ELEMENTS(sides); s++) {
            struct side *side = sides[s];
            g_autoptr(GRand) random = g_rand_new_with_seed(seed);
            open_side(side, g_rand_int_range(random, !RING_HAS_TSC, TRACE_CLOCK_COUNT));
            side->ring.writer.concurrent = true;
            for (size_t i = 0; i < EVENTS; i++) {
                side->earliest[i] = ring_lane_read_clock(&side->lane);
                write_one(side, random);
                side->latest[i] = ring_lane_read_clock(&side->lane);
            }
            decode_side(side);
        }
        assert_sides_agree();
        assert_int_equal(general.in_fast_form, 0);
        in_fast_form += fast.in_fast_form;
        story_ring_remove(&fast.ring);
        story_ring_remove(&general.ring);
    }
    assert_true(in_fast_form > SEEDS * EVENTS / 4);
}

static void fixed_heap_records_agree_with_the_others(void **state)
{
    (void)state;
    compare_forms(write_heap_call);
}

static void short_records_agree_with_general_ones(void **state)
{
    (void)state;
    compare_forms(write_user_event);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_heap_records_agree_with_the_others),
        cmocka_unit_test(short_records_agree_with_general_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
