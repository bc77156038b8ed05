#include "reader/exports/protobuf.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_LENGTH = 2, WIRE_FIXED32 = 5 };

enum { VARINT_MOST_BYTES = 10 };

void protobuf_clear(struct protobuf *message)
{
    g_free(message->bytes);
    *message = (struct protobuf){0};
}

/* Returns where the next `size` bytes can go. */
static uint8_t *room_for(struct protobuf *message, size_t size)
{
    if (G_UNLIKELY(message->capacity - message->size < size)) {
        message->capacity = 2 * (message->size + size);
        message->bytes = g_realloc(message->bytes, message->capacity);
    }
    return message->bytes + message->size;
}

static void append(struct protobuf *message, const void *bytes, size_t size)
{
    if (size)
        memcpy(room_for(message, size), bytes, size);
    message->size += size;
}

static size_t encode_varint(uint8_t *bytes, uint64_t number)
{
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    return size;
}

void protobuf_packed_number(struct protobuf *message, uint64_t number)
{
    size_t size = encode_varint(room_for(message, VARINT_MOST_BYTES), number);
    message->size += size;
}

static void append_fixed64(struct protobuf *message, uint64_t number)
{
    uint64_t little_endian = GUINT64_TO_LE(number);
    append(message, &little_endian, sizeof little_endian);
}

static void append_tag(struct protobuf *message, unsigned field, enum wire_type type)
{
    protobuf_packed_number(message, (uint64_t)field << 3 | type);
}

void protobuf_number(struct protobuf *message, unsigned field, uint64_t number)
{
    append_tag(message, field, WIRE_VARINT);
    protobuf_packed_number(message, number);
}

void protobuf_fixed32(struct protobuf *message, unsigned field, uint32_t number)
{
    uint32_t little_endian = GUINT32_TO_LE(number);
    append_tag(message, field, WIRE_FIXED32);
    append(message, &little_endian, sizeof little_endian);
}

void protobuf_fixed64(struct protobuf *message, unsigned field, uint64_t number)
{
    append_tag(message, field, WIRE_FIXED64);
    append_fixed64(message, number);
}

void protobuf_double(struct protobuf *message, unsigned field, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    protobuf_fixed64(message, field, bits);
}

void protobuf_bytes(struct protobuf *message, unsigned field, const void *bytes, size_t size)
{
    append_tag(message, field, WIRE_LENGTH);
    protobuf_packed_number(message, size);
    append(message, bytes, size);
}

void protobuf_string(struct protobuf *message, unsigned field, const char *raw)
{
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    protobuf_bytes(message, field, text, strlen(text));
}

/* One byte is kept for the length, which is enough for most. */
size_t protobuf_open(struct protobuf *message, unsigned field)
{
    append_tag(message, field, WIRE_LENGTH);
    protobuf_packed_number(message, 0);
    return message->size;
}

void protobuf_close(struct protobuf *message, size_t opened)
{
    g_assert(opened > 0 && opened <= message->size); /* nothing was flushed while it was open */
    uint8_t length[VARINT_MOST_BYTES];
    size_t size = message->size - opened;
    size_t extra = encode_varint(length, size) - 1;
    if (extra) {
        room_for(message, extra);
        memmove(message->bytes + opened + extra, message->bytes + opened, size);
        message->size += extra;
    }
    memcpy(message->bytes + opened - 1, length, extra + 1);
}

void protobuf_flush(struct protobuf *message, struct output *out)
{
    if (message->size)
        output_bytes(out, (const char *)message->bytes, message->size);
    message->size = 0;
}
