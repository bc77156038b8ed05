#include "reader/sources/ring/lanes.h"

#include <stdlib.h>

#include "reader/model/process.h"

static void free_lane(void *data)
{
    struct lane_reader *lane = data;
    while (lane->first) {
        struct ring_copy *copy = lane->first;
        lane->first = copy->next;
        free(copy);
    }
    g_free(lane->stacks);
    g_free(lane);
}

void lanes_init(struct lanes *lanes, const struct ring_view *view, bool is_recorder)
{
    *lanes = (struct lanes){
        .by_row = g_hash_table_new(NULL, NULL),
        .all = g_ptr_array_new_with_free_func(free_lane),
    };
    ring_cursor_init(&lanes->cursor, view, is_recorder);
}

void lanes_clear(struct lanes *lanes)
{
    ring_cursor_clear(&lanes->cursor);
    queue_clear(&lanes->by_stamp);
    g_hash_table_unref(lanes->by_row);
    g_ptr_array_unref(lanes->all);
}

static struct lane_reader *lane_of_row(struct lanes *lanes, ring_ref entry)
{
    struct lane_reader *lane = g_hash_table_lookup(lanes->by_row, GUINT_TO_POINTER(entry));
    const struct ring_view *view = lanes->cursor.view;
    const struct ring_lane_row *row =
        ring_view_entry(view, entry, ring_lane_row_size(view->checked.version));
    if (!lane && row) {
        lane = g_new(struct lane_reader, 1);
        *lane = (struct lane_reader){.row = row, .thread = NO_ID, .saw_every_call = true};
        g_ptr_array_add(lanes->all, lane);
        g_hash_table_insert(lanes->by_row, GUINT_TO_POINTER(entry), lane);
    }
    return lane;
}

void lanes_read_rows(struct lanes *lanes)
{
    ring_ref entry = 0;
    uint32_t steps = 0;
    while (ring_view_next_lane(lanes->cursor.view, &entry, &steps)) {
        struct lane_reader *lane = lane_of_row(lanes, entry);
        /* The blocks that are copied after this must be seen to hold the events that it counts. */
        if (lane)
            lane->events_counted = atomic_load_explicit(&lane->row->events, memory_order_acquire);
    }
    lanes->damaged |= entry != 0;
}

static void start_first_block(struct lane_reader *lane)
{
    ring_decoder_start(&lane->decoder, lane->first);
    lane->starts_block = true;
}

bool lane_find_head_in_next_block(struct lane_reader *lane)
{
    struct ring_copy *finished = lane->first;
    g_assert(finished && (finished == lane->last) == !finished->next);
    if (!finished->next)
        return false;
    lane->first = finished->next;
    free(finished);
    start_first_block(lane);
    return ring_decode_head(&lane->decoder);
}

void lane_abandon_block(struct lane_reader *lane)
{
    lane->decoder.at = ring_decoder_end(&lane->decoder);
    lane->may_grow &= lane->first != lane->last;
}

static void enqueue(struct lanes *lanes, struct lane_reader *lane)
{
    if (!lane->queued && lane_find_head(lane)) {
        lane->queued = true;
        queue_push(&lanes->by_stamp, lane->decoder.stamp, lane);
    }
}

static void take_copy(void *context, struct ring_copy *copy)
{
    struct lanes *lanes = context;
    struct lane_reader *lane = lane_of_row(lanes, copy->lane);
    if (!lane || (lane->last && copy->sequence <= lane->last->sequence)) {
        lanes->damaged |= !lane;
        free(copy);
        return;
    }
    if (lane->last) {
        if (lane->may_grow)
            ring_cursor_extend(&lanes->cursor, lane->last);
        lane->last->next = copy;
    } else {
        lane->first = copy;
        start_first_block(lane);
    }
    lanes->blocks_copied++;
    lane->last = copy;
    lane->may_grow = true;
    enqueue(lanes, lane);
}

uint64_t lanes_fetch(struct lanes *lanes, size_t limit, bool live)
{
    uint64_t horizon = ring_cursor_fetch(&lanes->cursor, limit, take_copy, lanes);
    for (guint i = 0; live && i < lanes->all->len; i++) {
        struct lane_reader *lane = g_ptr_array_index(lanes->all, i);
        if (lane->may_grow)
            lane->may_grow = ring_cursor_extend(&lanes->cursor, lane->last);
        enqueue(lanes, lane);
    }
    lanes->caught_up = horizon == UINT64_MAX;
    return horizon;
}
