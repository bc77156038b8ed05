#include "ringbuf/read/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "ringbuf/format/checksum.h"

enum { MAX_AWAITED = 1 << 16, BLOCKS_PER_DROP = 512 };

enum visit { VISIT_COPIED, VISIT_GONE, VISIT_TOO_EARLY };

void ring_cursor_init(struct ring_cursor *cursor, const struct ring_view *view, bool is_recorder)
{
    *cursor = (struct ring_cursor){.view = view, .is_recorder = is_recorder};
}

void ring_cursor_clear(struct ring_cursor *cursor)
{
    free(cursor->awaited);
    *cursor = (struct ring_cursor){0};
}

/* A writer may be overwriting these bytes; the caller finds out afterwards. */
__attribute__((no_sanitize("thread"))) static void
copy_unchecked(struct ring_copy *copy, const struct ring_block *block, uint32_t length)
{
    if (copy->length == 0) {
        copy->first_event = block->first_event;
        copy->first_stamp = block->first_stamp;
        copy->lane = block->lane;
    }
    memcpy(copy->records + copy->length, block->records + copy->length, length - copy->length);
}

static bool agrees_with(const struct ring_copy *copy, uint32_t length, uint32_t checksum)
{
    /* One that covers more than was copied was stored since. */
    return !checksum || ring_checked_length(checksum) > length ||
           checksum == ring_block_checksum(copy->first_event + copy->first_stamp + copy->lane,
                                           copy->records, ring_checked_length(checksum));
}

bool ring_cursor_extend(struct ring_cursor *cursor, struct ring_copy *copy)
{
    struct ring_block *block = ring_view_block(cursor->view, copy->index);
    /* The bytes within this length must be seen as they were published. */
    uint64_t control = atomic_load_explicit(&block->control, memory_order_acquire);
    uint32_t length = ring_control_length(control);
    if (ring_control_sequence(control) != copy->sequence || length > sizeof block->records)
        return false;
    if (length <= copy->length)
        return true;

    copy_unchecked(copy, block, length);
    uint32_t checksum = atomic_load_explicit(&block->checksum, memory_order_relaxed);
    /* If any copied byte was a new owner's, the next load must see that owner's sequence. */
    atomic_thread_fence(memory_order_acquire);
    if (ring_control_sequence(atomic_load_explicit(&block->control, memory_order_relaxed)) !=
        copy->sequence)
        return false;

    bool is_intact = agrees_with(copy, length, checksum);
    if (is_intact)
        copy->length = length;
    cursor->met_damage |= !is_intact;
    /* A writer that sees this must not overwrite the bytes before they have been read. */
    if (cursor->is_recorder)
        atomic_store_explicit(&block->drained, ring_control_in_state(control, RING_BLOCK_OPEN),
                              memory_order_release);
    return is_intact;
}

static enum visit visit_among(struct ring_cursor *cursor, uint32_t blocks, uint64_t ticket,
                              struct ring_copy **result)
{
    const struct ring_block *block = blocks ? ring_view_block(cursor->view, ticket % blocks) : NULL;
    if (!block)
        return VISIT_GONE;

    uint64_t control = atomic_load_explicit(&block->control, memory_order_relaxed);
    uint64_t sequence = ring_control_sequence(control);
    if (sequence > ticket + 1)
        return VISIT_GONE;
    if (sequence < ticket + 1 || ring_control_length(control) == 0)
        return VISIT_TOO_EARLY;

    struct ring_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return VISIT_TOO_EARLY;
    memset(copy, 0, offsetof(struct ring_copy, records));
    copy->sequence = sequence;
    copy->index = ticket % blocks;
    if (!ring_cursor_extend(cursor, copy) || copy->length == 0) {
        free(copy);
        return VISIT_GONE;
    }
    memset(copy->records + copy->length, 0, RING_COPY_SLACK);
    cursor->copied_since_drop++;
    *result = copy;
    return VISIT_COPIED;
}

static uint32_t power_of_two_below(uint32_t number)
{
    return number > 1 ? UINT32_C(1) << (31 - __builtin_clz(number - 1)) : 0;
}

static enum visit visit(struct ring_cursor *cursor, uint64_t ticket, struct ring_copy **result)
{
    const struct ring_header *header = cursor->view->header;
    uint32_t extent = header->extent;
    if (ticket >= ring_extent_blocks(extent) && !ring_extent_is_final(extent))
        return VISIT_TOO_EARLY;
    enum visit outcome = visit_among(cursor, ring_extent_blocks(extent), ticket, result);
    if (outcome == VISIT_COPIED || ticket >= header->former_tickets)
        return outcome;

    for (uint32_t blocks = header->former_blocks;
         outcome != VISIT_COPIED && blocks && blocks >= ring_extent_blocks(header->extent);
         blocks = power_of_two_below(blocks)) {
        enum visit there = visit_among(cursor, blocks, ticket, result);
        outcome = there == VISIT_GONE ? outcome : there;
    }
    return outcome;
}

/* A ticket that is given up here only turns its block's events into lost ones. */
static void await(struct ring_cursor *cursor, uint64_t ticket)
{
    if (cursor->awaited_count == MAX_AWAITED) {
        cursor->awaited_count /= 2;
        memcpy(cursor->awaited, cursor->awaited + cursor->awaited_count,
               cursor->awaited_count * sizeof *cursor->awaited);
    }
    if (cursor->awaited_count == cursor->awaited_capacity) {
        size_t capacity = cursor->awaited_capacity ? 2 * cursor->awaited_capacity : 16;
        uint64_t *awaited = reallocarray(cursor->awaited, capacity, sizeof *awaited);
        if (!awaited)
            return;
        cursor->awaited = awaited;
        cursor->awaited_capacity = capacity;
    }
    cursor->awaited[cursor->awaited_count++] = ticket;
}

static void revisit_awaited(struct ring_cursor *cursor, ring_copy_taker *take, void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < cursor->awaited_count; i++) {
        struct ring_copy *copy;
        enum visit outcome = visit(cursor, cursor->awaited[i], &copy);
        if (outcome == VISIT_COPIED)
            take(context, copy);
        else if (outcome == VISIT_TOO_EARLY)
            cursor->awaited[kept++] = cursor->awaited[i];
    }
    cursor->awaited_count = kept;
}

/* Tickets more than a lap old were overwritten, unless their writers waited for this cursor. */
static void skip_overwritten(struct ring_cursor *cursor, uint64_t end)
{
    uint64_t lap = cursor->is_recorder ? ring_most_blocks(cursor->view->header)
                                       : ring_extent_blocks(cursor->view->header->extent);
    if (lap > cursor->view->checked.block_capacity)
        lap = cursor->view->checked.block_capacity;
    uint64_t reach = lap + (cursor->is_recorder ? MAX_AWAITED : 0);
    if (ring_extent_is_final(cursor->view->header->extent) && end > reach &&
        cursor->next_ticket < end - reach)
        cursor->next_ticket = end - reach;
}

/* A cut file may claim millions of blocks that it does not have. */
static void skip_missing(struct ring_cursor *cursor, uint64_t end)
{
    uint32_t extent = cursor->view->header->extent;
    uint32_t blocks = ring_extent_blocks(extent);
    if (!ring_extent_is_final(extent) || blocks <= cursor->view->readable_blocks)
        return;
    uint64_t index = cursor->next_ticket % blocks;
    uint64_t left = end - cursor->next_ticket;
    if (index >= cursor->view->readable_blocks)
        cursor->next_ticket += blocks - index < left ? blocks - index : left;
}

uint64_t ring_cursor_fetch(struct ring_cursor *cursor, size_t limit, ring_copy_taker *take,
                           void *context)
{
    /* Read first: a lane whose later block is within this has published its earlier one. */
    uint64_t end = cursor->view->header->next_ticket;
    revisit_awaited(cursor, take, context);
    skip_overwritten(cursor, end);

    /* Until the ring is final, its tickets cannot run far ahead of its blocks. */
    uint64_t furthest = (uint64_t)cursor->view->readable_blocks + MAX_AWAITED;
    if (!ring_extent_is_final(cursor->view->header->extent) && end > furthest)
        end = furthest;

    uint64_t horizon = 0;
    while (cursor->next_ticket < end && limit > 0) {
        struct ring_copy *copy;
        uint64_t ticket = cursor->next_ticket++;
        enum visit outcome = visit(cursor, ticket, &copy);
        if (outcome == VISIT_COPIED) {
            horizon = copy->first_stamp;
            take(context, copy);
            limit--;
        } else if (outcome == VISIT_TOO_EARLY) {
            await(cursor, ticket);
        } else {
            skip_missing(cursor, end);
        }
    }
    if (cursor->copied_since_drop >= BLOCKS_PER_DROP && !cursor->is_recorder) {
        ring_view_drop_blocks(cursor->view);
        cursor->copied_since_drop = 0;
    }
    return cursor->next_ticket < end ? horizon : UINT64_MAX;
}
