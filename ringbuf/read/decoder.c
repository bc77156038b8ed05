#include "ringbuf/read/decoder.h"

static bool decode_short_record(struct ring_decoder *decoder, struct ring_record *record)
{
    bool repeats = decoder->tag >= RING_FIRST_REPEAT;
    enum user_event_kind kind =
        decoder->tag - (repeats ? RING_FIRST_REPEAT : RING_FIRST_SHORT_RECORD);
    if (!repeats)
        decoder->name = ring_get_number(&decoder->at);
    *record = (struct ring_record){.kind = RING_USER_EVENT, .words[USER_WORD_KIND] = kind};
    record->words[USER_WORD_NAME] = decoder->name;
    if (kind == USER_COUNTER || kind == USER_COUNTER_ADD) {
        decoder->value = ring_value_after(decoder->value, ring_get_number(&decoder->at));
        record->words[USER_WORD_FIRST] = decoder->value;
    }
    if (kind == USER_COUNTER_ADD)
        record->words[USER_WORD_SECOND] = ring_value_after(0, ring_get_number(&decoder->at));
    return decoder->at <= ring_decoder_end(decoder);
}

static bool decode_free_with_stack(struct ring_decoder *decoder, struct ring_record *record)
{
    record->kind = RING_FREE;
    record->words[0] = ring_decode_address(decoder);
    record->words[1] = record->words[2] = 0;
    return ring_decode_stack(decoder, record) && decoder->at <= ring_decoder_end(decoder) &&
           decoder->address != 0;
}

bool ring_decode_fixed(struct ring_decoder *decoder, struct ring_record *record)
{
    /* A realloc has no fixed form, so that tag is put to this use. */
    if (decoder->tag >= RING_TAG_FREE_WITH_STACK)
        return decode_free_with_stack(decoder, record);
    const uint8_t *start = decoder->at - RING_FIXED_HEAD_SIZE;
    struct ring_fixed_record fixed = ring_fixed_record_at(start);
    decoder->at = start + fixed.length;
    decoder->address += fixed.distance;
    record->words[0] = decoder->address;
    record->words[1] = fixed.size;
    record->words[2] = 0;
    record->stored_stack = fixed.stored_stack;
    record->has_stack = fixed.stored_stack != 0;
    return decoder->at <= ring_decoder_end(decoder) && decoder->address != 0;
}

bool ring_decode_general(struct ring_decoder *decoder, struct ring_record *record)
{
    if (decoder->tag >= RING_FIRST_SHORT_RECORD && decoder->tag <= RING_LAST_REPEAT)
        return decode_short_record(decoder, record);
    *record = (struct ring_record){.kind = decoder->tag};
    size_t count = *decoder->at++;
    if (count > RING_MAX_WORDS)
        return false;
    for (size_t i = 0; i < count; i++)
        record->words[i] = ring_get_number(&decoder->at);

    const uint8_t *end = ring_decoder_end(decoder);
    if (decoder->at >= end || !ring_decode_stack(decoder, record))
        return false;
    uint64_t length = ring_get_number(&decoder->at);
    if (decoder->at > end || length > (size_t)(end - decoder->at))
        return false;
    record->text = (const char *)decoder->at;
    record->text_length = (uint32_t)length;
    decoder->at += length;
    return true;
}
