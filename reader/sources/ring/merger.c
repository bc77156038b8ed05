#include "reader/sources/ring/merger.h"

#include "reader/base/containers.h"
#include "reader/sources/ring/fast_decode.h"
#include "ringbuf/format/checksum.h"

enum {
    BLOCKS_AT_ONCE = 128,
    /* A flight recorder is copied whole, before its writers can lap the reader. */
    LIVE_BLOCKS_AT_ONCE = 4096,
    LONGEST_OUTCOME_WAIT_US = 100000,
    OUTCOME_POLL_US = 500,
    /* Calls that wait for each other's outcomes cannot form a longer chain unless it is damaged. */
    LONGEST_CHAIN = 256,
};

static void consume(struct merger *merger, struct lane_reader *lane, unsigned chain);

void merger_init(struct merger *merger, const struct ring_file *file, struct translator *translator,
                 bool is_recorder)
{
    *merger = (struct merger){
        .file = file,
        .translator = translator,
        .pending = g_ptr_array_new(),
        .may_have_grown = file->live,
    };
    lanes_init(&merger->lanes, &file->view, is_recorder);
    if (ring_has_wrapped(file->view.header))
        merger->samples = live_samples_read(translator);
}

void merger_clear(struct merger *merger)
{
    lanes_clear(&merger->lanes);
    live_samples_clear(&merger->samples);
    g_ptr_array_unref(merger->pending);
}

void merger_begin_round(struct merger *merger, uint64_t horizon)
{
    merger->laneless_counted = merger->file->view.header->laneless_events;
    merger->round_horizon = horizon;
    merger->fetched_horizon = 0;
}

static void fetch(struct merger *merger)
{
    bool may_be_lapped = merger->file->live && !merger->lanes.cursor.is_recorder &&
                         ring_extent_is_final(merger->file->view.header->extent);
    uint64_t horizon =
        lanes_fetch(&merger->lanes, may_be_lapped ? LIVE_BLOCKS_AT_ONCE : BLOCKS_AT_ONCE,
                    merger->may_have_grown);
    merger->may_have_grown = merger->file->live;
    merger->fetched_horizon = MAX(merger->fetched_horizon, horizon);
}

static inline uint32_t build_stack(struct code_map *code, struct lane_reader *lane,
                                   const struct ring_record *record)
{
    if (record->stored_stack)
        return code_map_stored_stack(code, record->stored_stack);
    uint32_t depth = record->frames_kept + record->frames_added;
    if (G_UNLIKELY(depth >= lane->stacks_capacity)) {
        lane->stacks_capacity = 2 * depth + 1;
        lane->stacks = g_renew(uint32_t, lane->stacks, lane->stacks_capacity);
        lane->stacks[0] = NO_STACK;
    }
    const uint8_t *ids = record->frame_ids;
    uint32_t stack = lane->stacks[record->frames_kept];
    for (uint32_t i = record->frames_kept; i < depth; i++) {
        uint32_t frame = code_map_frame(code, ring_get_number(&ids));
        if (G_LIKELY(frame != TRACER_FRAME))
            stack = call_tree_child(&code->trace->stacks, stack, frame);
        lane->stacks[i + 1] = stack;
    }
    return stack;
}

static void stop_pending(struct merger *merger, struct lane_reader *lane)
{
    g_ptr_array_remove_fast(merger->pending, lane);
    lane->pending = 0;
}

static void set_owner(struct merger *merger, struct lane_reader *lane, struct lane_owner owner,
                      uint64_t next_event)
{
    /* The outcome of the call that the lane was in, if any, is among its lost events. */
    if (next_event != lane->events) {
        stop_pending(merger, lane);
        lane->release_delivered = false;
    }
    thread_map_set_owner(&merger->translator->threads, lane, owner, next_event);
}

static void take_owner(struct merger *merger, struct lane_reader *lane, const uint64_t *words)
{
    struct lane_owner owner = {(uint32_t)words[0], (int32_t)words[1], words[2], (uint32_t)words[3]};
    set_owner(merger, lane, owner, MAX(lane->first->first_event, lane->events));
    translator_follow_mode(merger->translator, lane->thread, (uint32_t)words[4]);
}

enum arrival { RECORD_CAME, RECORD_WAS_LOST, RECORD_IS_OVERDUE };

/* The thread is past the point where it released, so its outcome is on its way. */
static enum arrival wait_for_record(struct merger *merger, struct lane_reader *lane)
{
    for (unsigned waited = 0; !lane_find_head(lane); waited += OUTCOME_POLL_US) {
        /* What the row has counted by now, a fetch that catches up must find, or it is gone. */
        bool was_written = lane->row->events > lane->events;
        fetch(merger);
        if (lane_find_head(lane))
            break;
        bool caught_up = merger->lanes.caught_up;
        if (caught_up && was_written)
            return RECORD_WAS_LOST;
        if (waited >= LONGEST_OUTCOME_WAIT_US || (caught_up && !merger->file->live))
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
static void hasten_outcome(struct merger *merger, struct lane_reader *lane, unsigned chain)
{
    bool is_heap = lane->pending == RING_MAY_RELEASE;
    stop_pending(merger, lane);
    while (chain < LONGEST_CHAIN) {
        enum arrival arrival = wait_for_record(merger, lane);
        if (arrival == RECORD_IS_OVERDUE)
            break;
        if (arrival == RECORD_WAS_LOST ||
            (lane->starts_block && lane->first->first_event != lane->events))
            return;
        uint8_t tag = lane->decoder.tag;
        consume(merger, lane, chain + 1);
        if (is_outcome(tag))
            return;
    }
    /* The thread was stopped or killed within the call, but the release did happen. */
    struct event *event = event_buffer_add(&merger->translator->events,
                                           is_heap ? EVENT_FREE : EVENT_UNMAP, lane->thread);
    event->call = is_heap ? CALL_REALLOC : CALL_MUNMAP;
    event->words[0] = lane->pending_address;
    event->words[1] = is_heap ? 0 : lane->pending_size;
    lane->release_delivered = true;
}

/* realloc gives up its old block before it returns and is stamped. If another thread has got that
 * address in between, the realloc took effect before, and is moved there. */
static void settle_releases(struct merger *merger, enum ring_record_kind kind, uint64_t address,
                            uint64_t size, unsigned chain)
{
    for (guint i = 0; i < merger->pending->len;) {
        struct lane_reader *other = g_ptr_array_index(merger->pending, i++);
        if (other->pending == kind && (address - other->pending_address < other->pending_size ||
                                       other->pending_address - address < size)) {
            hasten_outcome(merger, other, chain);
            i = 0;
        }
    }
}

static inline void add_heap_event(struct event_buffer *events, struct lane_reader *lane,
                                  const struct ring_record *record, uint32_t stack)
{
    static const uint8_t kinds[] = {
        [RING_ALLOC >> 6] = EVENT_ALLOC,
        [RING_FREE >> 6] = EVENT_FREE,
        [RING_REALLOC >> 6] = EVENT_REALLOC,
    };
    struct event *event = event_buffer_add(events, kinds[record->kind >> 6], lane->thread);
    event->call = record->call < CALL_COUNT ? record->call : CALL_NONE;
    event->stack = stack;
    event->block.address = record->words[0];
    event->block.size = record->words[1];
    event->block.old_address = record->words[2];
    lane->allocations += record->kind != RING_FREE;
    lane->bytes_allocated += record->words[1];
    /* A realloc's tag is above a free's, and the writer's row counts it as a free too. */
    lane->frees += lane->decoder.tag >= RING_FREE;
    if (G_UNLIKELY(lane->sample_address == record->words[0])) {
        event->flags = (uint8_t)(lane->sample_level << EVENT_SAMPLE_SHIFT);
        lane->sample_address = 0;
    }
    if (G_UNLIKELY(lane->decoder.timed)) {
        uint64_t duration = timebase_duration_ns(&events->timebase, lane->decoder.duration);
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

/* For everything but an allocation or free while no call is pending. */
static void consume_with_care(struct merger *merger, struct lane_reader *lane,
                              struct ring_record *record, uint32_t stack, unsigned chain)
{
    if (is_outcome(lane->decoder.tag)) {
        if (lane->pending)
            stop_pending(merger, lane);
        bool delivered = lane->release_delivered;
        lane->release_delivered = false;
        if (delivered && !keep_acquisition(record)) {
            lane->frees += record->kind == RING_FREE;
            return;
        }
    }
    if (record->kind == RING_ALLOC || record->kind == RING_REALLOC)
        settle_releases(merger, RING_MAY_RELEASE, record->words[0], 1, chain);
    else if (record->kind == RING_MAP)
        settle_releases(merger, RING_MAY_UNMAP, record->words[1], record->words[2], chain);
    else if (record->kind == RING_REMAP)
        settle_releases(merger, RING_MAY_UNMAP, record->words[0], record->words[1], chain);

    if (record->kind >= RING_ALLOC) {
        add_heap_event(&merger->translator->events, lane, record, stack);
    } else if (record->kind == RING_MAY_RELEASE || record->kind == RING_MAY_UNMAP) {
        if (!lane->pending)
            g_ptr_array_add(merger->pending, lane);
        lane->pending = record->kind;
        lane->pending_address = record->words[0];
        lane->pending_stack = stack;
        lane->pending_call = record->words[1] < CALL_COUNT ? (uint8_t)record->words[1] : CALL_NONE;
        lane->pending_size = record->kind == RING_MAY_UNMAP ? record->words[1] : 1;
    } else if (record->kind == RING_OWNER) {
        take_owner(merger, lane, record->words);
    } else {
        translator_take(merger->translator, lane, record, stack);
    }
}

/* A block opens with its owner and an anchor. The anchor is taken first, because the last one may
 * be hours old, and a time that was estimated too late would hold back all that follow. */
static bool begin_block(struct merger *merger, struct lane_reader *lane)
{
    struct ring_decoder ahead = lane->decoder;
    struct ring_record record;
    lane->starts_block = false;
    if (ahead.tag != RING_OWNER || !ring_decode_general(&ahead, &record))
        return false;
    if (ring_decode_head(&ahead) && ahead.tag == RING_ANCHOR &&
        ring_decode_general(&ahead, &record))
        translator_take_anchor(merger->translator, ahead.stamp, record.words);
    return true;
}

static inline uint64_t summand_of(const struct ring_record *record, uint64_t stamp)
{
    uint64_t stack = record->has_stack ? record->stored_stack : 0;
    if (G_LIKELY(record->kind >= RING_ALLOC))
        return ring_heap_summand(stamp, record->call, record->words[0] + record->words[2],
                                 record->words[1], stack);
    if (record->kind < RING_FIRST_EVENT)
        return 0;
    return ring_general_summand(stamp, record->kind, record->words, stack, record->text,
                                record->text_length);
}

/* Takes the record whose head was found. `chain` is 0 unless it is taken ahead of its stamp. */
static inline void consume(struct merger *merger, struct lane_reader *lane, unsigned chain)
{
    struct timebase *timebase = &merger->translator->events.timebase;
    struct ring_record record;
    lane->has_head = false;
    if (G_UNLIKELY((lane->starts_block && !begin_block(merger, lane)) ||
                   !ring_decode_body(&lane->decoder, &record))) {
        merger->damaged = true;
        lane_abandon_block(lane);
        return;
    }
    if (G_UNLIKELY(record.kind == RING_ANCHOR))
        translator_take_anchor(merger->translator, lane->decoder.stamp, record.words);
    if (!chain)
        timebase_reach(timebase, timebase_estimate(timebase, lane->decoder.stamp));
    uint32_t stack =
        record.has_stack ? build_stack(&merger->translator->code, lane, &record) : NO_STACK;
    lane->event_sum += summand_of(&record, lane->decoder.stamp);

    if (G_LIKELY(record.kind >= RING_ALLOC && !merger->pending->len && !lane->release_delivered))
        add_heap_event(&merger->translator->events, lane, &record, stack);
    else if (record.kind != RING_ANCHOR)
        consume_with_care(merger, lane, &record, stack, chain);
    lane->events += record.kind >= RING_FIRST_EVENT;
}

static void consume_run(struct merger *merger, struct lane_reader *lane, uint64_t last_stamp,
                        size_t wanted)
{
    struct translator *translator = merger->translator;
    /* While a call is pending, taking a record can change the queue. */
    do {
        if (merger->pending->len || merger->avoids_fast_decode ||
            !fast_decode(lane, translator->code.stacks, &translator->events, last_stamp, wanted))
            consume(merger, lane, 0);
    } while (!merger->pending->len && translator->events.count < wanted && lane_find_head(lane) &&
             lane->decoder.stamp <= last_stamp);
}

/* Moves the lane on to `next_event`, if it is not there yet, under its row's present owner. */
static void skip_to(struct merger *merger, struct lane_reader *lane, uint64_t next_event)
{
    const struct ring_lane_row *row = lane->row;
    struct lane_owner owner = {row->thread, row->tid, row->thread_first_event, row->owners};
    if (next_event > lane->events)
        set_owner(merger, lane, owner, next_event);
}

/* Events that a row had counted before the round, and that the round did not deliver, are gone. */
static void report_missing_events(struct merger *merger)
{
    FOR_EACH_POINTER (struct lane_reader, lane, merger->lanes.all)
        if (!lane->has_head)
            skip_to(merger, lane, lane->events_counted);
    if (merger->laneless_counted > merger->laneless_reported) {
        thread_map_report_lost(&merger->translator->threads, NO_ID,
                               merger->laneless_counted - merger->laneless_reported);
        merger->laneless_reported = merger->laneless_counted;
    }
}

void merger_deliver_fatal_frees(struct merger *merger)
{
    FOR_EACH_POINTER (const struct lane_reader, lane, merger->pending) {
        if (lane->pending != RING_MAY_RELEASE || lane->pending_stack == NO_STACK)
            continue;
        struct event *event =
            event_buffer_add(&merger->translator->events, EVENT_FREE, lane->thread);
        event->call = lane->pending_call;
        event->stack = lane->pending_stack;
        event->block.address = lane->pending_address;
    }
}

void merger_report_all_losses(struct merger *merger)
{
    FOR_EACH_POINTER (struct lane_reader, lane, merger->lanes.all)
        if (lane->has_head && lane->starts_block)
            skip_to(merger, lane, MIN(lane->first->first_event, lane->events_counted));
}

bool merger_fill(struct merger *merger, size_t wanted)
{
    struct queue *queue = &merger->lanes.by_stamp;
    while (merger->translator->events.count < wanted) {
        uint64_t horizon = MIN(merger->round_horizon, merger->fetched_horizon);
        uint64_t sample_stamp = live_samples_next_stamp(&merger->samples);
        if (sample_stamp != UINT64_MAX && sample_stamp <= horizon &&
            (!queue->count || sample_stamp <= queue->entries[0].key)) {
            live_samples_add_next(&merger->samples, merger->translator);
            continue;
        }
        if (!queue->count || queue->entries[0].key > horizon) {
            if (merger->fetched_horizon >= merger->round_horizon && merger->fetched_horizon) {
                report_missing_events(merger);
                return false;
            }
            fetch(merger);
            continue;
        }

        /* A lane's key is left as it was while records are taken from it, and mended here. */
        struct lane_reader *lane = queue->entries[0].item;
        if (!lane_find_head(lane)) {
            lane->queued = false;
            queue_drop_first(queue);
        } else if (lane->decoder.stamp > queue->entries[0].key) {
            queue_replace_first(queue, (struct queued){lane->decoder.stamp, lane});
        } else {
            consume_run(merger, lane, MIN(MIN(horizon, sample_stamp), queue_second_key(queue)),
                        wanted);
        }
    }
    return true;
}
