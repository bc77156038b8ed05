/* Writing records. A lane belongs to one thread at a time, which must not re-enter it. */
#pragma once

#include "ringbuf/format/checksum.h"
#include "ringbuf/format/records.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/invariant.h"
#include "ringbuf/write/writer.h"

struct ring_lane {
    struct ring_block *block;
    uint64_t control; /* the block's, as this lane last published it */
    /* What the block's next record is relative to. */
    uint64_t stamp, address, value;
    ring_ref name;
    uint32_t stack_depth;
    uint32_t mode_word; /* the latest that the owner has announced, or 0 */

    bool anchored;       /* set now and then while it writes; its owner may clear it */
    uint64_t anchor_due; /* a stamp */
    struct ring_lane_row *row;
    struct ring_writer *ring;
    ring_ref row_ref;

    /* For shrink.h: the only block that the lane may still touch, or RING_CLAIMING. */
    _Atomic(struct ring_block *) claimed;
    struct ring_lane *older;
};

#define RING_CLAIMING ((struct ring_block *)1)

struct ring_stack {
    const uint32_t *ids; /* outermost first; NULL for no stack */
    uint32_t depth;
    uint32_t kept;   /* this many leading ids are those of the last stack given to this lane */
    ring_ref stored; /* if not 0, this stands for the ids, and that last stack stays the last */
};

#define RING_NOT_TIMED UINT64_MAX

struct ring_heap_record {
    enum ring_record_kind kind; /* RING_ALLOC, RING_FREE or RING_REALLOC */
    enum trace_call call;
    uint64_t address, size, old_address;
    uint64_t duration; /* in the clock's ticks, or RING_NOT_TIMED */
    struct ring_stack stack;
    bool uncounted; /* the caller sees to the totals */
};

struct ring_general_record {
    enum ring_record_kind kind;
    uint64_t words[RING_MAX_WORDS];
    struct ring_stack stack;
    const char *text; /* may be NULL; cut to what a block can hold */
};

/* Adds a row for a zeroed lane, which must last as long as the ring. False if the tables are full.
 */
bool ring_lane_init(struct ring_lane *lane, struct ring_writer *ring);

/* From here on, the lane's events are those of `thread`. Call it before the first one. */
void ring_lane_set_owner(struct ring_lane *lane, uint32_t thread, int32_t tid);

/* Stamps and publishes a record. An event for which there is no block is counted as lost. */
void ring_lane_write(struct ring_lane *lane, const struct ring_general_record *record);

/* The same for a RING_MAY_RELEASE without a stack, which every realloc writes. */
void ring_lane_write_may_release(struct ring_lane *lane, uint64_t address);

/* Lets readers check what the lane's block has so far. A full block gets this by itself; call it
 * when the lane may have written its last record. */
void ring_lane_checksum_block(struct ring_lane *lane);

/* For a record whose text is `size` bytes of any kind, which must fit in an empty block. Returns
 * where they go, or NULL if there is no block. The caller fills them in, and ends it. */
uint8_t *ring_lane_begin(struct ring_lane *lane, const struct ring_general_record *record,
                         size_t size);

/* Publishes and counts such a record. `text` is what ring_lane_begin() returned, and not NULL. */
void ring_lane_end(struct ring_lane *lane, const struct ring_general_record *record,
                   const uint8_t *text, size_t size);

/* The rest writes heap records, and is inlined into the hooks. */

enum {
    RING_MAX_ANCHOR_SIZE = 4 + 4 * RING_MAX_NUMBER_SIZE,
    /* A record without its frame ids and text, and the bytes that its last number may touch. */
    RING_MAX_BARE_SIZE = 4 + (RING_MAX_WORDS + 2) * RING_MAX_NUMBER_SIZE + RING_MAX_ANCHOR_SIZE,
};

/* Claims a block, starts it with the lane's owner, and returns where the next record goes; or NULL.
 * The block is held until that record is published. */
uint8_t *ring_lane_open_new_block(struct ring_lane *lane);

/* Writes the body of an anchor for the lane's stamp, and sets when the next one is due. */
uint8_t *ring_lane_put_anchor(struct ring_lane *lane, uint8_t *at);

/* Only one thread adds to a row, so this need only be safe from that thread's signal handlers. */
static inline void ring_count(_Atomic uint64_t *counter, uint64_t amount)
{
#if defined(__x86_64__)
    __asm__("addq %1, %0" : "+m"(*(uint64_t *)counter) : "er"(amount));
#else
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
#endif
}

static inline void ring_count_heap_call(struct ring_totals *totals, enum ring_record_kind kind,
                                        uint64_t size)
{
    if (kind != RING_ALLOC)
        ring_count(&totals->frees, 1);
    if (kind != RING_FREE) {
        ring_count(&totals->size_classes[size_class_of(size)], 1);
        ring_count(&totals->bytes_allocated, size);
    }
}

/* For a record that is published, and not yet counted. */
static inline void ring_lane_add_to_sum(struct ring_lane *lane, uint64_t summand)
{
    ring_count(&lane->row->event_sum, summand);
}

static inline void ring_lane_count_event(struct ring_lane *lane)
{
    /* A reader that sees this count must see the event, or that it has no block, and its totals. */
    uint64_t events = atomic_load_explicit(&lane->row->events, memory_order_relaxed);
    atomic_store_explicit(&lane->row->events, events + 1, memory_order_release);
}

/* Readers find losses between blocks, so this ends the lane's. */
static inline void ring_lane_count_loss(struct ring_lane *lane)
{
    lane->block = NULL;
    ring_lane_count_event(lane);
}

static inline uint32_t ring_lane_frames_kept(const struct ring_lane *lane,
                                             const struct ring_stack *stack)
{
    return stack->kept < lane->stack_depth ? stack->kept : lane->stack_depth;
}

/* Takes the right to store into the lane's block. While there is one thread, only its signal
 * handlers can be claiming blocks, and against those one instruction needs no lock. */
static inline bool ring_lane_hold_block(struct ring_lane *lane, uint64_t control, bool concurrent)
{
#if defined(__x86_64__)
    if (!concurrent) {
        bool held;
        __asm__ volatile("cmpxchgq %3, %1"
                         : "=@ccz"(held), "+m"(*(uint64_t *)&lane->block->control), "+a"(control)
                         : "r"(control | RING_BLOCK_WRITING)
                         : "memory");
        return held;
    }
#else
    (void)concurrent;
#endif
    /* Acquire, so that no byte of the record is stored before the block is held. */
    return atomic_compare_exchange_strong_explicit(&lane->block->control, &control,
                                                   control | RING_BLOCK_WRITING,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Takes the right to store `needed` more bytes into the lane's block, and returns where they go.
 * NULL if it has no room, or a claimer has taken it since the lane's last record. */
static inline uint8_t *ring_lane_reopen(struct ring_lane *lane, size_t needed)
{
    struct ring_block *block = lane->block;
    uint64_t control = lane->control;
    size_t length = ring_control_length(control);
    if (__builtin_expect(!block || length + needed > sizeof block->records, 0) ||
        !ring_lane_hold_block(lane, control,
                              atomic_load_explicit(&lane->ring->concurrent, memory_order_relaxed)))
        return NULL;
    return block->records + length;
}

/* The same for any record, in a new block if need be. NULL if there is none. */
static inline uint8_t *ring_lane_open(struct ring_lane *lane, const struct ring_stack *stack,
                                      size_t text_length)
{
    size_t frames = stack->stored ? 1 : stack->depth - ring_lane_frames_kept(lane, stack);
    uint8_t *at =
        ring_lane_reopen(lane, RING_MAX_BARE_SIZE + frames * RING_MAX_FRAME_ID_SIZE + text_length);
    return __builtin_expect(at != NULL, 1) ? at : ring_lane_open_new_block(lane);
}

/* Lets readers see the block up to `end`, and gives up the right to store into it. */
static inline void ring_lane_publish(struct ring_lane *lane, const uint8_t *end)
{
    /* A record has stayed within the room that ring_lane_reopen() found for it. */
    INVARIANT(end >= lane->block->records + ring_control_length(lane->control) &&
              end <= lane->block->records + sizeof lane->block->records);
    lane->control = ring_control(ring_control_sequence(lane->control),
                                 (uint32_t)(end - lane->block->records), RING_BLOCK_OPEN);
    /* A reader or claimer that sees this length must see the bytes within it. */
    atomic_store_explicit(&lane->block->control, lane->control, memory_order_release);
}

static inline uint64_t ring_lane_read_clock(const struct ring_lane *lane)
{
    struct ring_writer *ring = lane->ring;
    if (__builtin_expect(ring->clock != TRACE_CLOCK_TSC, 0))
        return ring_clock_next_in_sequence(ring->header);
    return atomic_load_explicit(&ring->concurrent, memory_order_relaxed) ? ring_read_tsc_in_order()
                                                                         : ring_read_tsc();
}

/* First anchors the clock if that is due. Returns the distance from the last stamp. */
static inline uint64_t ring_lane_use_stamp(struct ring_lane *lane, uint8_t **at, uint64_t stamp)
{
    uint64_t previous = lane->stamp;
    lane->stamp = stamp > previous ? stamp : previous;
    if (__builtin_expect(stamp >= lane->anchor_due, 0)) {
        *(*at)++ = RING_ANCHOR;
        *at = ring_lane_put_anchor(lane, ring_put_number(*at, lane->stamp - previous));
        return 0;
    }
    return lane->stamp - previous;
}

static inline uint64_t ring_lane_take_stamp(struct ring_lane *lane, uint8_t **at)
{
    return ring_lane_use_stamp(lane, at, ring_lane_read_clock(lane));
}

static inline uint8_t *ring_lane_put_address(struct ring_lane *lane, uint8_t *at, uint64_t address)
{
    at = ring_put_number(at, ring_address_step(lane->address, address));
    lane->address = address;
    return at;
}

static inline uint8_t *ring_lane_put_stack(struct ring_lane *lane, uint8_t *at,
                                           const struct ring_stack *stack)
{
    if (stack->stored) {
        *at = RING_STACK_STORED;
        return ring_put_number(at + 1, stack->stored);
    }
    if (!stack->ids) {
        *at = RING_STACK_NONE;
        return at + 1;
    }
    const uint32_t *ids = stack->ids;
    uint32_t depth = stack->depth;
    uint32_t kept = ring_lane_frames_kept(lane, stack);
    INVARIANT(kept <= lane->stack_depth && kept <= depth);
    uint32_t dropped = lane->stack_depth - kept;
    uint32_t added = depth - kept;
    lane->stack_depth = depth;

    if (dropped < RING_STACK_SHORT_LIMIT && added < RING_STACK_SHORT_LIMIT) {
        *at++ = (uint8_t)(dropped << 4 | added);
    } else {
        *at++ = RING_STACK_LONG;
        at = ring_put_number(ring_put_number(at, dropped), added);
    }
    for (uint32_t i = kept; i < depth; i++)
        at = ring_put_number(at, ids[i]);
    return at;
}

/* Stamps and publishes a heap record, and adds it to the lane's totals even if it is lost. */
__attribute__((always_inline)) static inline void
ring_lane_write_heap(struct ring_lane *lane, const struct ring_heap_record *record)
{
    /* The call shares the tag's byte, and a reader takes the address 0 for damage. */
    INVARIANT((unsigned)record->call <= RING_TAG_CALL_MASK && record->address != 0);
    bool timed = record->duration != RING_NOT_TIMED;
    uint8_t *at = ring_lane_open(lane, &record->stack, 0);
    if (__builtin_expect(at != NULL, 1)) {
        uint64_t elapsed = ring_lane_take_stamp(lane, &at);
        if (timed) {
            *at++ = RING_TAG_DURATION;
            at = ring_put_number(at, record->duration);
        }
        bool is_free_with_stack =
            record->kind == RING_FREE && (record->stack.ids || record->stack.stored);
        unsigned form = is_free_with_stack ? RING_TAG_FREE_WITH_STACK : (unsigned)record->kind;
        *at++ = (uint8_t)(form | (unsigned)record->call);
        at = ring_put_number(at, elapsed);
        if (record->kind == RING_REALLOC)
            at = ring_lane_put_address(lane, at, record->old_address);
        at = ring_lane_put_address(lane, at, record->address);
        if (record->kind != RING_FREE)
            at = ring_put_number(at, record->size);
        if (record->kind != RING_FREE || timed || is_free_with_stack)
            at = ring_lane_put_stack(lane, at, &record->stack);
        ring_lane_publish(lane, at);
        uint64_t old_address = record->kind == RING_REALLOC ? record->old_address : 0;
        uint64_t size = record->kind == RING_FREE ? 0 : record->size;
        ring_lane_add_to_sum(lane, ring_heap_summand(lane->stamp, record->call,
                                                     record->address + old_address, size,
                                                     record->stack.stored));
    }
    if (!record->uncounted)
        ring_count_heap_call(&lane->row->totals, record->kind, record->size);
    ring_lane_count_event(lane);
}
