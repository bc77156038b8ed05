#include "reader/sources/ring/fast_decode.h"

#include "ringbuf/format/checksum.h"

static bool needs_no_care(const struct lane_reader *lane)
{
    return ring_tag_is_fixed(lane->decoder.tag) && !lane->decoder.timed && !lane->starts_block &&
           !lane->sample_address && !lane->release_delivered;
}

bool fast_decode(struct lane_reader *lane, struct id_table stacks, struct event_buffer *buffer,
                 uint64_t last_stamp, size_t wanted)
{
    if (!needs_no_care(lane))
        return false;

    /* It starts again from the record's head, which the decoder has read. */
    struct ring_decoder *decoder = &lane->decoder;
    const uint8_t *at = decoder->at - RING_FIXED_HEAD_SIZE;
    const uint8_t *const end = ring_decoder_end(decoder);
    uint64_t stamp = decoder->stamp - ring_fixed_record_at(at).elapsed;
    uint64_t address = decoder->address;
    struct timebase timebase = buffer->timebase;
    struct event *const first = buffer->events + buffer->count;
    struct event *const full = buffer->events + MIN(wanted, buffer->capacity);
    const uint32_t process = buffer->process;
    const uint32_t thread = lane->thread;

    struct event *event = first;
    uint64_t bytes = 0;
    uint64_t frees = 0;
    uint64_t sum = 0;
    for (; event < full && at < end && ring_tag_is_fixed(*at); event++) {
        struct ring_fixed_record record = ring_fixed_record_at(at);
        uint32_t stack;
        if (G_UNLIKELY(stamp + record.elapsed > last_stamp || record.length > end - at ||
                       !(address + record.distance) || record.call >= CALL_COUNT ||
                       !id_table_find(&stacks, record.stored_stack, &stack)))
            break;
        at += record.length;
        stamp += record.elapsed;
        address += record.distance;
        bytes += record.size;
        frees += record.is_free;
        sum += ring_heap_summand(stamp, record.call, address, record.size, record.stored_stack);
        *event = (struct event){
            .time_ns = timebase_reach(&timebase, timebase_estimate(&timebase, stamp)),
            .process = process,
            .thread = thread,
            .stack = stack,
            .kind = record.is_free ? EVENT_FREE : EVENT_ALLOC,
            .call = record.call,
            .block = {.address = address, .size = record.size},
        };
    }
    if (event == first)
        return false;

    buffer->count += (size_t)(event - first);
    buffer->timebase.last_ns = timebase.last_ns;
    lane->events += (uint64_t)(event - first);
    lane->allocations += (uint64_t)(event - first) - frees;
    lane->bytes_allocated += bytes;
    lane->frees += frees;
    lane->event_sum += sum;
    lane->has_head = false;
    decoder->at = at;
    decoder->stamp = stamp;
    decoder->address = address;
    return true;
}
