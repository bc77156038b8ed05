/* Merges an image's lanes by their stamps. */
#include "reader/sources/ring/image.h"
#include "ringbuf/system/clock.h"

enum {
    BLOCKS_AT_ONCE = 128,
    /* A flight recorder is copied whole, before its writers can lap the reader. */
    LIVE_BLOCKS_AT_ONCE = 4096,
    LONGEST_OUTCOME_WAIT_US = 100000,
    OUTCOME_POLL_US = 500,
    /* Calls that wait for each other's outcomes cannot form a longer chain unless it is damaged. */
    LONGEST_CHAIN = 256,
};

static void consume(struct image *image, struct lane *lane, unsigned chain);

static void fetch(struct image *image)
{
    bool may_be_lapped = image->file->live && !image->lanes.cursor.is_recorder &&
                         ring_extent_is_final(image->file->view.header->extent);
    uint64_t horizon = lanes_fetch(
        &image->lanes, may_be_lapped ? LIVE_BLOCKS_AT_ONCE : BLOCKS_AT_ONCE, image->may_have_grown);
    image->may_have_grown = image->file->live;
    image->fetched_horizon = MAX(image->fetched_horizon, horizon);
}

static inline uint32_t build_stack(struct image *image, struct lane *lane,
                                   const struct ring_record *record)
{
    if (record->stored_stack)
        return code_map_stored_stack(&image->code, record->stored_stack);
    uint32_t depth = record->frames_kept + record->frames_added;
    if (G_UNLIKELY(depth >= lane->stacks_capacity)) {
        lane->stacks_capacity = 2 * depth + 1;
        lane->stacks = g_renew(uint32_t, lane->stacks, lane->stacks_capacity);
        lane->stacks[0] = NO_STACK;
    }
    const uint8_t *ids = record->frame_ids;
    uint32_t stack = lane->stacks[record->frames_kept];
    for (uint32_t i = record->frames_kept; i < depth; i++) {
        uint32_t frame = code_map_frame(&image->code, ring_get_number(&ids));
        if (G_LIKELY(frame != TRACER_FRAME))
            stack = call_tree_child(&image->trace->stacks, stack, frame);
        lane->stacks[i + 1] = stack;
    }
    return stack;
}

static void stop_pending(struct image *image, struct lane *lane)
{
    g_ptr_array_remove_fast(image->pending, lane);
    lane->pending = 0;
}

void image_forget_call(struct image *image, struct lane *lane)
{
    stop_pending(image, lane);
    lane->release_delivered = false;
}

enum arrival { RECORD_CAME, RECORD_WAS_LOST, RECORD_IS_OVERDUE };

/* The thread is past the point where it released, so its outcome is on its way. */
static enum arrival wait_for_record(struct image *image, struct lane *lane)
{
    for (unsigned waited = 0; !lane_find_head(lane); waited += OUTCOME_POLL_US) {
        /* What the row has counted by now, a fetch that catches up must find, or it is gone. */
        bool was_written = lane->row->events > lane->events;
        fetch(image);
        if (lane_find_head(lane))
            break;
        bool caught_up = image->lanes.caught_up;
        if (caught_up && was_written)
            return RECORD_WAS_LOST;
        if (waited >= LONGEST_OUTCOME_WAIT_US || (caught_up && !image->file->live))
            return RECORD_IS_OVERDUE;
        if (caught_up)
            g_usleep(OUTCOME_POLL_US);
    }
    return RECORD_CAME;
}

static bool is_outcome(uint8_t tag)
{
    return tag >= RING_FREE || tag == RING_KEPT || tag == RING_UNMAP || tag == RING_REMAP;
}

/* Delivers the outcome of the lane's pending call now, ahead of its stamp. */
static void hasten_outcome(struct image *image, struct lane *lane, unsigned chain)
{
    bool is_heap = lane->pending == RING_MAY_RELEASE;
    stop_pending(image, lane);
    while (chain < LONGEST_CHAIN) {
        enum arrival arrival = wait_for_record(image, lane);
        if (arrival == RECORD_IS_OVERDUE)
            break;
        if (arrival == RECORD_WAS_LOST ||
            (lane->starts_block && lane->first->first_event != lane->events))
            return;
        uint8_t tag = lane->decoder.tag;
        consume(image, lane, chain + 1);
        if (is_outcome(tag))
            return;
    }
    /* The thread was stopped or killed within the call, but the release did happen. */
    struct event *event = image_add_event(image, is_heap ? EVENT_FREE : EVENT_UNMAP, lane->thread);
    event->call = is_heap ? CALL_REALLOC : CALL_MUNMAP;
    event->words[0] = lane->pending_address;
    event->words[1] = is_heap ? 0 : lane->pending_size;
    lane->release_delivered = true;
}

/* realloc gives up its old block before it returns and is stamped. If another thread has got that
 * address in between, the realloc took effect before, and is moved there. */
static void settle_releases(struct image *image, enum ring_record_kind kind, uint64_t address,
                            uint64_t size, unsigned chain)
{
    for (guint i = 0; i < image->pending->len;) {
        struct lane *other = g_ptr_array_index(image->pending, i++);
        if (other->pending == kind && (address - other->pending_address < other->pending_size ||
                                       other->pending_address - address < size)) {
            hasten_outcome(image, other, chain);
            i = 0;
        }
    }
}

static inline void add_heap_event(struct image *image, struct lane *lane,
                                  const struct ring_record *record, uint32_t stack)
{
    static const uint8_t kinds[] = {
        [RING_ALLOC >> 6] = EVENT_ALLOC,
        [RING_FREE >> 6] = EVENT_FREE,
        [RING_REALLOC >> 6] = EVENT_REALLOC,
    };
    struct event *event = image_add_event(image, kinds[record->kind >> 6], lane->thread);
    event->call = record->call < CALL_COUNT ? record->call : CALL_NONE;
    event->stack = stack;
    event->block.address = record->words[0];
    event->block.size = record->words[1];
    event->block.old_address = record->words[2];
    lane->bytes_allocated += record->words[1];
    lane->frees += lane->decoder.tag >= RING_FREE;
    if (G_UNLIKELY(lane->sample_address == record->words[0])) {
        event->flags = (uint8_t)(lane->sample_level << EVENT_SAMPLE_SHIFT);
        lane->sample_address = 0;
    }
    if (G_UNLIKELY(lane->decoder.timed)) {
        uint64_t duration = timebase_duration_ns(&image->timebase, lane->decoder.duration);
        event->flags |= EVENT_TIMED;
        event->duration_ns = (uint32_t)MIN(duration, UINT32_MAX);
    }
}

/* Takes the release out of an outcome that came after all. False if that was all of it. */
static bool keep_acquisition(struct ring_record *record)
{
    if (record->kind == RING_REALLOC) {
        record->kind = RING_ALLOC;
        record->words[2] = 0;
    } else if (record->kind == RING_REMAP) {
        record->words[3] = 0;
    }
    return record->kind != RING_FREE && record->kind != RING_UNMAP;
}

/* For everything but a plain allocation or free while no call is pending. */
static void consume_with_care(struct image *image, struct lane *lane, struct ring_record *record,
                              uint32_t stack, unsigned chain)
{
    if (is_outcome(lane->decoder.tag)) {
        if (lane->pending)
            stop_pending(image, lane);
        bool delivered = lane->release_delivered;
        lane->release_delivered = false;
        if (delivered && !keep_acquisition(record)) {
            lane->frees += record->kind == RING_FREE;
            return;
        }
    }
    if (record->kind == RING_ALLOC || record->kind == RING_REALLOC)
        settle_releases(image, RING_MAY_RELEASE, record->words[0], 1, chain);
    else if (record->kind == RING_MAP)
        settle_releases(image, RING_MAY_UNMAP, record->words[1], record->words[2], chain);
    else if (record->kind == RING_REMAP)
        settle_releases(image, RING_MAY_UNMAP, record->words[0], record->words[1], chain);

    if (record->kind >= RING_ALLOC) {
        add_heap_event(image, lane, record, stack);
    } else if (record->kind == RING_MAY_RELEASE || record->kind == RING_MAY_UNMAP) {
        if (!lane->pending)
            g_ptr_array_add(image->pending, lane);
        lane->pending = record->kind;
        lane->pending_address = record->words[0];
        lane->pending_size = record->kind == RING_MAY_UNMAP ? record->words[1] : 1;
    } else {
        image_translate(image, lane, record, stack);
    }
}

/* A block opens with its owner and an anchor. The anchor is taken first, because the last one may
 * be hours old, and a time that was estimated too late would hold back all that follow. */
static bool begin_block(struct image *image, struct lane *lane)
{
    struct ring_decoder ahead = lane->decoder;
    struct ring_record record;
    lane->starts_block = false;
    if (ahead.tag != RING_OWNER || !ring_decode_general(&ahead, &record))
        return false;
    if (ring_decode_head(&ahead) && ahead.tag == RING_ANCHOR &&
        ring_decode_general(&ahead, &record))
        image_take_anchor(image, ahead.stamp, record.words);
    return true;
}

/* Takes the record whose head was found. `chain` is 0 unless it is taken ahead of its stamp. */
static inline void consume(struct image *image, struct lane *lane, unsigned chain)
{
    struct ring_record record;
    lane->has_head = false;
    if (G_UNLIKELY((lane->starts_block && !begin_block(image, lane)) ||
                   !ring_decode_body(&lane->decoder, &record))) {
        image->damaged = true;
        lane_abandon_block(lane);
        return;
    }
    if (G_UNLIKELY(record.kind == RING_ANCHOR))
        image_translate(image, lane, &record, NO_STACK);
    if (!chain)
        timebase_reach(&image->timebase, timebase_estimate(&image->timebase, lane->decoder.stamp));
    uint32_t stack = record.has_stack ? build_stack(image, lane, &record) : NO_STACK;

    if (G_LIKELY(record.kind >= RING_ALLOC && !image->pending->len && !lane->release_delivered))
        add_heap_event(image, lane, &record, stack);
    else if (record.kind != RING_ANCHOR)
        consume_with_care(image, lane, &record, stack, chain);
    lane->events += record.kind >= RING_FIRST_EVENT;
}

static void consume_run(struct image *image, struct lane *lane, uint64_t last_stamp, size_t wanted)
{
    /* While a call is pending, taking a record can change the queue. */
    do {
        if (!image_take_plain_run(image, lane, last_stamp, wanted))
            consume(image, lane, 0);
    } while (!image->pending->len && image->count < wanted && lane_find_head(lane) &&
             lane->decoder.stamp <= last_stamp);
}

bool image_merge(struct image *image, size_t wanted)
{
    struct queue *queue = &image->lanes.by_stamp;
    while (image->count < wanted) {
        uint64_t horizon = MIN(image->round_horizon, image->fetched_horizon);
        uint64_t recall_stamp = image_next_recall_stamp(image);
        if (recall_stamp != UINT64_MAX && recall_stamp <= horizon &&
            (!queue->count || recall_stamp <= queue->entries[0].key)) {
            image_add_next_recall(image);
            continue;
        }
        if (!queue->count || queue->entries[0].key > horizon) {
            if (image->fetched_horizon >= image->round_horizon && image->fetched_horizon)
                return false;
            fetch(image);
            continue;
        }

        /* A lane's key is left as it was while records are taken from it, and mended here. */
        struct lane *lane = queue->entries[0].item;
        if (!lane_find_head(lane)) {
            lane->queued = false;
            queue_drop_first(queue);
        } else if (lane->decoder.stamp > queue->entries[0].key) {
            queue_replace_first(queue, (struct queued){lane->decoder.stamp, lane});
        } else {
            consume_run(image, lane, MIN(MIN(horizon, recall_stamp), queue_second_key(queue)),
                        wanted);
        }
    }
    return true;
}
