#include "ringbuf/write/lane.h"

#include "ringbuf/format/checksum.h"
#include "ringbuf/system/heartbeat.h"
#include "ringbuf/write/claim.h"
#include "ringbuf/write/tables.h"

enum {
    CACHE_LINE = 64,
    /* In ticks or nanoseconds: some milliseconds either way. */
    LONGEST_ANCHOR_INTERVAL = 1 << 24,
    MAX_OWNER_SIZE = 4 + 6 * RING_MAX_NUMBER_SIZE,
};

_Static_assert(MAX_OWNER_SIZE + RING_MAX_BARE_SIZE + RING_MAX_DEPTH * RING_MAX_FRAME_ID_SIZE <
                   sizeof((struct ring_block *)NULL)->records,
               "the deepest stack must fit in an empty block");

bool ring_lane_init(struct ring_lane *lane, struct ring_writer *ring)
{
    size_t size = (sizeof *lane->row + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    lane->row_ref = ring_table_add(ring, size, CACHE_LINE);
    if (!lane->row_ref)
        return false;
    lane->ring = ring;
    lane->row = ring_table_at(ring, lane->row_ref);
    ring_table_push(&ring->header->lanes, lane->row_ref, &lane->row->next);
    lane->older = ring->newest_lane;
    while (!atomic_compare_exchange_weak(&ring->newest_lane, &lane->older, lane)) {
    }
    return true;
}

static inline uint8_t *put_words(uint8_t *at, const uint64_t *words, size_t count)
{
    while (count > 0 && words[count - 1] == 0)
        count--;
    *at++ = (uint8_t)count;
    for (size_t i = 0; i < count; i++)
        at = ring_put_number(at, words[i]);
    return at;
}

/* The end of a general record that has no stack and no text. */
static inline uint8_t *put_only_words(uint8_t *at, const uint64_t *words, size_t count)
{
    at = put_words(at, words, count);
    *at++ = RING_STACK_NONE;
    return ring_put_number(at, 0);
}

uint8_t *ring_lane_put_anchor(struct ring_lane *lane, uint8_t *at)
{
    const struct ring_writer *ring = lane->ring;
    struct ring_anchor anchor = ring_clock_anchor_for(ring->header);
    /* A lane that writes comes here every few milliseconds, with the time in hand. */
    ring_end_lease_if_lapsed(ring->header, anchor.monotonic_ns);

    /* The clock's rate is known only as well as the process is old, so anchors start close. */
    uint64_t age = anchor.stamp - ring->header->anchors[0].stamp;
    lane->anchor_due =
        lane->stamp + (age < LONGEST_ANCHOR_INTERVAL ? age : LONGEST_ANCHOR_INTERVAL);
    lane->anchored = true;

    const uint64_t words[] = {anchor.monotonic_ns, (uint64_t)anchor.wall_ns,
                              anchor.stamp - lane->stamp};
    return put_only_words(at, words, sizeof words / sizeof *words);
}

static uint8_t *put_owner(const struct ring_lane *lane, uint8_t *at, uint64_t elapsed)
{
    const struct ring_lane_row *row = lane->row;
    const uint64_t words[] = {row->thread, (uint64_t)row->tid, row->thread_first_event, row->owners,
                              lane->mode_word};
    *at++ = RING_OWNER;
    return put_only_words(ring_put_number(at, elapsed), words, sizeof words / sizeof *words);
}

void ring_lane_checksum_block(struct ring_lane *lane)
{
    /* The block is held, so that no claimer takes it in between. */
    uint8_t *end = ring_lane_reopen(lane, 0);
    if (!end)
        return;
    struct ring_block *block = lane->block;
    uint32_t checksum = ring_block_checksum(block->first_event + block->first_stamp + block->lane,
                                            block->records, ring_control_length(lane->control));
    atomic_store_explicit(&block->checksum, checksum, memory_order_relaxed);
    ring_lane_publish(lane, end);
}

uint8_t *ring_lane_open_new_block(struct ring_lane *lane)
{
    ring_lane_checksum_block(lane);
    lane->stamp = ring_lane_read_clock(lane);
    /* Either the claim sees that the ring has shrunk, or the thread that shrinks it sees this. */
    atomic_store(&lane->claimed, RING_CLAIMING);
    lane->block = ring_claim_block(lane->ring, &lane->control);
    atomic_store_explicit(&lane->claimed, lane->block, memory_order_release);
    lane->address = 0;
    lane->stack_depth = 0;
    lane->value = lane->name = 0;
    lane->anchor_due = 0;
    if (!lane->block)
        return NULL;
    lane->block->first_event = lane->row->events;
    lane->block->first_stamp = lane->stamp;
    lane->block->lane = lane->row_ref;
    atomic_store_explicit(&lane->block->checksum, 0, memory_order_relaxed);
    return put_owner(lane, lane->block->records, 0);
}

void ring_lane_set_owner(struct ring_lane *lane, uint32_t thread, int32_t tid)
{
    struct ring_lane_row *row = lane->row;
    row->thread_first_event = row->events;
    row->tid = tid;
    row->owners++;
    lane->mode_word = 0;
    row->thread = thread;
    if (!lane->block)
        return;

    const struct ring_stack no_stack = {0};
    uint8_t *at = ring_lane_open(lane, &no_stack, 0);
    if (at) {
        uint64_t elapsed = ring_lane_take_stamp(lane, &at);
        ring_lane_publish(lane, put_owner(lane, at, elapsed));
    }
}

void ring_lane_write_may_release(struct ring_lane *lane, uint64_t address)
{
    uint8_t *at = ring_lane_open(lane, &(const struct ring_stack){0}, 0);
    if (!at)
        return;
    uint64_t elapsed = ring_lane_take_stamp(lane, &at);
    *at++ = RING_MAY_RELEASE;
    ring_lane_publish(lane, put_only_words(ring_put_number(at, elapsed), &address, 1));
}

static size_t text_length_within_block(const struct ring_general_record *record)
{
    size_t others =
        MAX_OWNER_SIZE + RING_MAX_BARE_SIZE + (size_t)record->stack.depth * RING_MAX_FRAME_ID_SIZE;
    size_t room = sizeof((struct ring_block *)NULL)->records - others;
    return record->text
               ? strnlen(record->text, room < RING_MAX_RECORD_TEXT ? room : RING_MAX_RECORD_TEXT)
               : 0;
}

uint8_t *ring_lane_begin(struct ring_lane *lane, const struct ring_general_record *record,
                         size_t size)
{
    uint8_t *at = ring_lane_open(lane, &record->stack, size);
    if (!at)
        return NULL;
    uint64_t elapsed = ring_lane_take_stamp(lane, &at);
    *at++ = (uint8_t)record->kind;
    at = put_words(ring_put_number(at, elapsed), record->words, RING_MAX_WORDS);
    return ring_put_number(ring_lane_put_stack(lane, at, &record->stack), size);
}

void ring_lane_end(struct ring_lane *lane, const struct ring_general_record *record,
                   const uint8_t *text, size_t size)
{
    /* Once it is published, the block may be taken for another lane. */
    uint64_t summand = ring_general_summand(lane->stamp, record->kind, record->words,
                                            record->stack.stored, text, (uint32_t)size);
    ring_lane_publish(lane, text + size);
    if (record->kind >= RING_FIRST_EVENT) {
        ring_lane_add_to_sum(lane, summand);
        ring_lane_count_event(lane);
    }
}

void ring_lane_write(struct ring_lane *lane, const struct ring_general_record *record)
{
    size_t text_length = text_length_within_block(record);
    uint8_t *at = ring_lane_begin(lane, record, text_length);
    if (at && text_length)
        memcpy(at, record->text, text_length);
    if (at)
        ring_lane_end(lane, record, at, text_length);
    else if (record->kind >= RING_FIRST_EVENT)
        ring_lane_count_event(lane);
}
