/* Writes protocol buffers. A large message is streamed by flushing after its top-level fields:
 *
 *     size_t sample = protobuf_open(&message, PROFILE_SAMPLE);
 *     protobuf_number(&message, SAMPLE_VALUE, 1);
 *     protobuf_close(&message, sample);
 *     protobuf_flush(&message, out);
 */
#pragma once

#include "reader/base/output.h"

/* All zero is an empty message. */
struct protobuf {
    uint8_t *bytes;
    size_t size, capacity;
};

void protobuf_clear(struct protobuf *message);

/* Any varint: uint32, uint64, bool, an enum, or an int32 or int64 that is cast. */
void protobuf_number(struct protobuf *message, unsigned field, uint64_t number);
void protobuf_fixed32(struct protobuf *message, unsigned field, uint32_t number);
void protobuf_fixed64(struct protobuf *message, unsigned field, uint64_t number);
void protobuf_double(struct protobuf *message, unsigned field, double number);
void protobuf_bytes(struct protobuf *message, unsigned field, const void *bytes, size_t size);

/* A byte that is not UTF-8 becomes U+FFFD, since parsers may refuse such a string. */
void protobuf_string(struct protobuf *message, unsigned field, const char *raw);

/* Starts an inner message or a packed list, and returns what protobuf_close() needs. */
size_t protobuf_open(struct protobuf *message, unsigned field);
void protobuf_close(struct protobuf *message, size_t opened);

/* An element of a packed list. */
void protobuf_packed_number(struct protobuf *message, uint64_t number);

/* Writes out the message, in which nothing may be open, and empties it. */
void protobuf_flush(struct protobuf *message, struct output *out);
