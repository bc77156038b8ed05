/* One ring's lanes as the reader follows them: each a queue of copied blocks, and a place in the
 * first of those. */
#pragma once

#include "reader/sources/ring/queue.h"
#include "ringbuf/read/decoder.h"

/* Who owns a lane, as a RING_OWNER record or its row gives it. */
struct lane_owner {
    uint32_t number;
    int32_t tid;
    uint64_t first_event;
    uint32_t ordinal; /* among the lane's owners */
};

struct lane_reader {
    struct ring_decoder decoder;
    struct ring_copy *first, *last;
    bool has_head; /* the decoder has the next record's stamp */
    bool queued;
    bool may_grow; /* the last block is still the lane's */
    bool starts_block;

    const struct ring_lane_row *row;
    uint64_t events;         /* delivered or reported lost */
    uint64_t events_counted; /* by the row, when the round began */
    uint64_t allocations, bytes_allocated, frees, event_sum;
    bool saw_every_call;
    struct lane_owner owner;
    uint32_t thread; /* in the trace */

    /* What its next record may turn out to have released. */
    enum ring_record_kind pending; /* RING_MAY_RELEASE, RING_MAY_UNMAP or 0 */
    uint64_t pending_address, pending_size;
    uint32_t pending_stack; /* of a call that may be a double or invalid free; else NO_STACK */
    uint8_t pending_call;
    bool release_delivered;

    uint64_t sample_address; /* the block that its next record acquires as a sample, or 0 */
    uint8_t sample_level;

    uint32_t *stacks; /* the trace's stack for each depth of the decoder's */
    uint32_t stacks_capacity;
};

struct lanes {
    struct ring_cursor cursor;
    GHashTable *by_row; /* ring_ref -> struct lane_reader */
    GPtrArray *all;
    struct queue by_stamp; /* those that have a record to give */
    uint64_t blocks_copied;
    bool caught_up; /* the last fetch left no block behind */
    bool damaged;
};

void lanes_init(struct lanes *lanes, const struct ring_view *view, bool is_recorder);
void lanes_clear(struct lanes *lanes);

/* Takes in the rows that are new, and notes how many events each has counted. */
void lanes_read_rows(struct lanes *lanes);

/* Copies up to `limit` more blocks, and if `live` what the lanes' last blocks have gained. Returns
 * what ring_cursor_fetch() does. */
uint64_t lanes_fetch(struct lanes *lanes, size_t limit, bool live);

bool lane_find_head_in_next_block(struct lane_reader *lane);

/* Whether the lane has a next record; its stamp is then in the decoder. */
static inline bool lane_find_head(struct lane_reader *lane)
{
    if (!lane->has_head)
        lane->has_head =
            lane->first && (ring_decode_head(&lane->decoder) || lane_find_head_in_next_block(lane));
    return lane->has_head;
}

/* Passes over the rest of a damaged block. */
void lane_abandon_block(struct lane_reader *lane);
