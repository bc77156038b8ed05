/* The short way for nearly all records: an untimed allocation or free, with a stored stack or none.
 * It does what merge.c would, with the lane's state in registers. */
#include "reader/sources/ring/image.h"

struct run {
    const uint8_t *at, *end;
    uint64_t stamp, address;
    uint8_t tag;
};

static inline bool is_plain_tag(uint8_t tag)
{
    return tag >= RING_TAG_ALLOC && tag < RING_TAG_REALLOC &&
           (tag & RING_TAG_CALL_MASK) < CALL_COUNT;
}

/* False, with `run` as it was, if the record needs the long way. */
static inline bool take_body(struct run *run, const struct code_map *code, struct event *event)
{
    const uint8_t *at = run->at;
    uint64_t address = ring_address_after(run->address, ring_get_number(&at));
    *event = (struct event){.kind = EVENT_FREE, .call = run->tag & RING_TAG_CALL_MASK};
    if (run->tag < RING_TAG_FREE) {
        event->kind = EVENT_ALLOC;
        event->block.size = ring_get_number(&at);
        uint8_t form = *at++;
        if (form == RING_STACK_STORED
                ? !id_table_find(&code->stacks, ring_get_number(&at), &event->stack)
                : form != RING_STACK_NONE)
            return false;
    }
    if (G_UNLIKELY(at > run->end || !address))
        return false;
    event->block.address = run->address = address;
    run->at = at;
    return true;
}

static inline bool take_plain_head(struct run *run)
{
    if (run->at == run->end || !is_plain_tag(*run->at))
        return false;
    run->tag = *run->at++;
    run->stamp += ring_get_number(&run->at);
    return true;
}

bool image_take_plain_run(struct image *image, struct lane *lane, uint64_t last_stamp,
                          size_t wanted)
{
    struct ring_decoder *decoder = &lane->decoder;
    if (!is_plain_tag(decoder->tag) || decoder->timed || lane->starts_block ||
        lane->sample_address || lane->release_delivered || image->pending->len)
        return false;
    wanted = MIN(wanted, image->capacity);

    struct run run = {decoder->at, ring_decoder_end(decoder), decoder->stamp, decoder->address,
                      decoder->tag};
    struct timebase timebase = image->timebase;
    const uint32_t process = image->process->id;
    const uint32_t thread = lane->thread;
    struct event *const first = image->events + image->count;
    struct event *const end = image->events + wanted;
    struct event *event = first;
    uint64_t bytes = 0;
    bool has_head = true;
    while (has_head && event < end && run.stamp <= last_stamp &&
           take_body(&run, &image->code, event)) {
        event->time_ns = timebase_reach(&timebase, timebase_estimate(&timebase, run.stamp));
        event->process = process;
        event->thread = thread;
        bytes += event++->block.size;
        has_head = take_plain_head(&run);
    }

    image->count += (size_t)(event - first);
    image->timebase.last_ns = timebase.last_ns;
    lane->events += (uint64_t)(event - first);
    lane->bytes_allocated += bytes;
    lane->has_head = has_head;
    decoder->at = run.at;
    decoder->stamp = run.stamp;
    decoder->address = run.address;
    decoder->tag = run.tag;
    return event > first;
}
