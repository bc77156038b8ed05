/* Reads the records of a copied block. Any bytes are safe to decode. */
#pragma once

#include "ringbuf/format/records.h"
#include "ringbuf/read/cursor.h"

struct ring_decoder {
    const struct ring_copy *copy;
    const uint8_t *at;
    uint64_t address, name, value;
    uint32_t stack_depth;

    /* Of the next record, once ring_decode_head() has found one. */
    uint64_t stamp;
    uint64_t duration;
    uint8_t tag;
    bool timed;
};

struct ring_record {
    enum ring_record_kind kind;
    enum trace_call call;           /* of a heap record */
    uint64_t words[RING_MAX_WORDS]; /* a heap record's are its address, size and old address */
    bool has_stack;
    uint64_t stored_stack; /* if not 0, the stack is that table entry, and not what follows */
    uint32_t frames_kept, frames_added;
    const uint8_t *frame_ids; /* `frames_added` numbers, outermost first */
    const char *text;
    uint32_t text_length;
};

static inline void ring_decoder_start(struct ring_decoder *decoder, const struct ring_copy *copy)
{
    *decoder = (struct ring_decoder){.copy = copy, .at = copy->records, .stamp = copy->first_stamp};
}

static inline const uint8_t *ring_decoder_end(const struct ring_decoder *decoder)
{
    return decoder->copy->records + decoder->copy->length;
}

/* Reads the next record's tag and stamp. False if the copy has no more. */
static inline bool ring_decode_head(struct ring_decoder *decoder)
{
    const uint8_t *at = decoder->at;
    if (at >= ring_decoder_end(decoder))
        return false;
    decoder->timed = *at == RING_TAG_DURATION;
    if (__builtin_expect(decoder->timed, 0)) {
        at++;
        decoder->duration = ring_get_number(&at);
    }
    decoder->tag = *at;
    if (ring_tag_is_fixed(decoder->tag)) {
        decoder->stamp += ring_fixed_record_at(at).elapsed;
        at += RING_FIXED_HEAD_SIZE;
    } else {
        at++;
        decoder->stamp += ring_get_number(&at);
    }
    decoder->at = at;
    return true;
}

static inline bool ring_decode_stack(struct ring_decoder *decoder, struct ring_record *record)
{
    const uint8_t *at = decoder->at;
    uint8_t counts = *at++;
    uint64_t dropped = counts >> 4;
    uint64_t added = counts & 15;
    decoder->at = at;
    record->has_stack = counts != RING_STACK_NONE;
    if (!record->has_stack)
        return true;
    record->stored_stack = 0;
    if (counts == RING_STACK_STORED) {
        record->stored_stack = ring_get_number(&decoder->at);
        return record->stored_stack != 0;
    }
    if (counts == RING_STACK_LONG) {
        dropped = ring_get_number(&at);
        added = ring_get_number(&at);
    }
    if (dropped > decoder->stack_depth || added > RING_MAX_DEPTH - (decoder->stack_depth - dropped))
        return false;

    record->frames_kept = decoder->stack_depth - (uint32_t)dropped;
    record->frames_added = (uint32_t)added;
    record->frame_ids = at;
    decoder->stack_depth = record->frames_kept + record->frames_added;
    const uint8_t *end = ring_decoder_end(decoder);
    for (; added > 0 && at < end; added--)
        ring_get_number(&at);
    decoder->at = at;
    return added == 0;
}

static inline uint64_t ring_decode_address(struct ring_decoder *decoder)
{
    decoder->address = ring_address_after(decoder->address, ring_get_number(&decoder->at));
    return decoder->address;
}

bool ring_decode_fixed(struct ring_decoder *decoder, struct ring_record *record);
bool ring_decode_general(struct ring_decoder *decoder, struct ring_record *record);

/* Reads the rest of the record whose head was read. False if it is damaged. */
static inline bool ring_decode_body(struct ring_decoder *decoder, struct ring_record *record)
{
    record->kind = decoder->tag & RING_TAG_KIND_MASK;
    if (__builtin_expect(record->kind < RING_ALLOC, 0))
        return ring_decode_general(decoder, record);

    record->call = decoder->tag & RING_TAG_CALL_MASK;
    if (decoder->tag & RING_TAG_FIXED)
        return ring_decode_fixed(decoder, record);
    record->words[2] = record->kind == RING_REALLOC ? ring_decode_address(decoder) : 0;
    record->words[0] = ring_decode_address(decoder);
    record->words[1] = record->kind != RING_FREE ? ring_get_number(&decoder->at) : 0;
    record->has_stack = false;
    if ((record->kind != RING_FREE || decoder->timed) && !ring_decode_stack(decoder, record))
        return false;
    return decoder->at <= ring_decoder_end(decoder) && record->words[0] != 0;
}
