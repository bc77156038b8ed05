/* Copies a ring's blocks out in the order in which they were claimed. Any number of cursors may
 * read one ring, while it is written or afterwards; only a recorder's stores anything in it. */
#pragma once

#include "ringbuf/read/view.h"

/* A record's last number may be read past the record's end, and a damaged one further. */
enum { RING_COPY_SLACK = 128 };

/* What was published of one block. */
struct ring_copy {
    struct ring_copy *next; /* for its owner's use */
    uint64_t sequence, index;
    uint64_t first_event, first_stamp;
    ring_ref lane;
    uint32_t length;
    uint8_t records[sizeof((struct ring_block *)NULL)->records + RING_COPY_SLACK];
};

struct ring_cursor {
    const struct ring_view *view;
    bool is_recorder;
    bool met_damage; /* it has passed over bytes that disagree with their checksum */
    uint64_t next_ticket;
    uint64_t *awaited; /* tickets that were taken, but have published nothing yet */
    size_t awaited_count, awaited_capacity;
    uint32_t copied_since_drop;
};

/* Gets each copy, and must free() it. */
typedef void ring_copy_taker(void *context, struct ring_copy *copy);

void ring_cursor_init(struct ring_cursor *cursor, const struct ring_view *view, bool is_recorder);
void ring_cursor_clear(struct ring_cursor *cursor);

/* Copies about `limit` blocks more, each lane's in order. Blocks that were overwritten first are
 * passed over. Returns a stamp that no block still to come is earlier than, or UINT64_MAX if it has
 * caught up with the writers. */
uint64_t ring_cursor_fetch(struct ring_cursor *cursor, size_t limit, ring_copy_taker *take,
                           void *context);

/* Adds to a copy what its block has gained since. False once there can be no more. */
bool ring_cursor_extend(struct ring_cursor *cursor, struct ring_copy *copy);
