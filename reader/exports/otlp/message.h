/* Writes an OTLP message in either of its encodings. A field is given by both its number and its
 * JSON key; within a list, the key is NULL. */
#pragma once

#include "reader/base/json.h"
#include "reader/exports/protobuf.h"

enum otlp_encoding { OTLP_PROTOBUF, OTLP_JSON };

enum { OTLP_MOST_DEPTH = 12 };

struct otlp_message {
    enum otlp_encoding encoding;
    struct json json;
    struct protobuf protobuf;
    size_t opened[OTLP_MOST_DEPTH];
    unsigned depth;
};

void otlp_message_init(struct otlp_message *message, enum otlp_encoding encoding);
void otlp_message_clear(struct otlp_message *message);

size_t otlp_message_size(const struct otlp_message *message);

/* Returns the message, in which nothing may be open, and starts another. JSON is one line. */
GBytes *otlp_message_take(struct otlp_message *message);

void otlp_open(struct otlp_message *message, unsigned field, const char *key);
void otlp_close(struct otlp_message *message);
void otlp_open_list(struct otlp_message *message, const char *key);
void otlp_close_list(struct otlp_message *message);

void otlp_string(struct otlp_message *message, unsigned field, const char *key, const char *raw);
void otlp_bytes(struct otlp_message *message, unsigned field, const char *key, const uint8_t *bytes,
                size_t size);
/* Bytes that JSON has in hex, not in base64. */
void otlp_id(struct otlp_message *message, unsigned field, const char *key, const uint8_t *bytes,
             size_t size);
void otlp_enum(struct otlp_message *message, unsigned field, const char *key, unsigned value);
void otlp_bool(struct otlp_message *message, unsigned field, const char *key, bool value);
void otlp_int64(struct otlp_message *message, unsigned field, const char *key, int64_t value);
void otlp_fixed32(struct otlp_message *message, unsigned field, const char *key, uint32_t value);
void otlp_fixed64(struct otlp_message *message, unsigned field, const char *key, uint64_t value);
void otlp_double(struct otlp_message *message, unsigned field, const char *key, double value);

/* An element of a list of attributes, whose field number is `field`. Between these two goes one of
 * AnyValue's fields. */
enum { ANY_STRING = 1, ANY_BOOL = 2, ANY_INT = 3, ANY_DOUBLE = 4, ANY_BYTES = 7 };
void otlp_open_attribute(struct otlp_message *message, unsigned field, const char *name);
void otlp_close_attribute(struct otlp_message *message);

void otlp_string_attribute(struct otlp_message *message, unsigned field, const char *name,
                           const char *raw);
void otlp_int_attribute(struct otlp_message *message, unsigned field, const char *name,
                        int64_t value);
/* OTLP's integers are signed, so one that is too large becomes a string. */
void otlp_unsigned_attribute(struct otlp_message *message, unsigned field, const char *name,
                             uint64_t value);
