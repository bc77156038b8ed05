#include "ringbuf/decoder.h"

bool ring_decode_general(struct ring_decoder *decoder, struct ring_record *record)
{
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
