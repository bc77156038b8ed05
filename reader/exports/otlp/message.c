#include "reader/exports/otlp/message.h"

#include <inttypes.h>
#include <math.h>

#include "reader/model/payload.h"

enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2 };

static bool is_json(const struct otlp_message *message)
{
    return message->encoding == OTLP_JSON;
}

void otlp_message_init(struct otlp_message *message, enum otlp_encoding encoding)
{
    *message = (struct otlp_message){.encoding = encoding};
    if (is_json(message)) {
        message->json.out = output_new_in_memory();
        json_open(&message->json, NULL, '{');
    }
}

void otlp_message_clear(struct otlp_message *message)
{
    g_clear_pointer(&message->json.out, output_free);
    protobuf_clear(&message->protobuf);
}

size_t otlp_message_size(const struct otlp_message *message)
{
    const struct output *out = message->json.out;
    return is_json(message) ? out->text->len + out->used : message->protobuf.size;
}

GBytes *otlp_message_take(struct otlp_message *message)
{
    g_assert(message->depth == 0);
    if (!is_json(message)) {
        GBytes *bytes = g_bytes_new(message->protobuf.bytes, message->protobuf.size);
        message->protobuf.size = 0;
        return bytes;
    }
    json_close(&message->json, '}');
    json_end_line(&message->json);
    char *text = output_take_text(message->json.out);
    json_open(&message->json, NULL, '{');
    return g_bytes_new_take(text, strlen(text));
}

void otlp_open(struct otlp_message *message, unsigned field, const char *key)
{
    g_assert(message->depth < OTLP_MOST_DEPTH); /* the schema bounds it, and no input adds to it */
    if (is_json(message))
        json_open(&message->json, key, '{');
    else
        message->opened[message->depth++] = protobuf_open(&message->protobuf, field);
}

void otlp_close(struct otlp_message *message)
{
    if (is_json(message))
        json_close(&message->json, '}');
    else
        protobuf_close(&message->protobuf, message->opened[--message->depth]);
}

void otlp_open_list(struct otlp_message *message, const char *key)
{
    if (is_json(message))
        json_open(&message->json, key, '[');
}

void otlp_close_list(struct otlp_message *message)
{
    if (is_json(message))
        json_close(&message->json, ']');
}

void otlp_string(struct otlp_message *message, unsigned field, const char *key, const char *raw)
{
    if (is_json(message))
        json_string(&message->json, key, raw);
    else
        protobuf_string(&message->protobuf, field, raw);
}

static void put_binary(struct otlp_message *message, unsigned field, const char *key,
                       const uint8_t *bytes, size_t size, char *(*as_text)(const uint8_t *, size_t))
{
    if (is_json(message)) {
        g_autofree char *text = as_text(bytes, size);
        json_string(&message->json, key, text);
    } else {
        protobuf_bytes(&message->protobuf, field, bytes, size);
    }
}

void otlp_bytes(struct otlp_message *message, unsigned field, const char *key, const uint8_t *bytes,
                size_t size)
{
    put_binary(message, field, key, bytes, size, g_base64_encode);
}

void otlp_id(struct otlp_message *message, unsigned field, const char *key, const uint8_t *bytes,
             size_t size)
{
    put_binary(message, field, key, bytes, size, bytes_as_hex);
}

void otlp_enum(struct otlp_message *message, unsigned field, const char *key, unsigned value)
{
    if (is_json(message))
        json_unsigned(&message->json, key, value);
    else
        protobuf_number(&message->protobuf, field, value);
}

void otlp_bool(struct otlp_message *message, unsigned field, const char *key, bool value)
{
    if (is_json(message))
        json_bool(&message->json, key, value);
    else
        protobuf_number(&message->protobuf, field, value);
}

void otlp_int64(struct otlp_message *message, unsigned field, const char *key, int64_t value)
{
    if (is_json(message)) {
        json_key(&message->json, key);
        output_printf(message->json.out, "\"%" PRId64 "\"", value);
    } else {
        protobuf_number(&message->protobuf, field, (uint64_t)value);
    }
}

void otlp_fixed32(struct otlp_message *message, unsigned field, const char *key, uint32_t value)
{
    if (is_json(message))
        json_unsigned(&message->json, key, value);
    else
        protobuf_fixed32(&message->protobuf, field, value);
}

void otlp_fixed64(struct otlp_message *message, unsigned field, const char *key, uint64_t value)
{
    if (is_json(message)) {
        json_key(&message->json, key);
        output_printf(message->json.out, "\"%" PRIu64 "\"", value);
    } else {
        protobuf_fixed64(&message->protobuf, field, value);
    }
}

void otlp_double(struct otlp_message *message, unsigned field, const char *key, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (!is_json(message)) {
        protobuf_double(&message->protobuf, field, value);
    } else if (isnan(value)) {
        json_string(&message->json, key, "NaN");
    } else if (isinf(value)) {
        json_string(&message->json, key, value > 0 ? "Infinity" : "-Infinity");
    } else {
        json_key(&message->json, key);
        output_text(message->json.out, g_ascii_dtostr(text, sizeof text, value));
    }
}

void otlp_open_attribute(struct otlp_message *message, unsigned field, const char *name)
{
    otlp_open(message, field, NULL);
    otlp_string(message, ATTRIBUTE_KEY, "key", name);
    otlp_open(message, ATTRIBUTE_VALUE, "value");
}

void otlp_close_attribute(struct otlp_message *message)
{
    otlp_close(message);
    otlp_close(message);
}

void otlp_string_attribute(struct otlp_message *message, unsigned field, const char *name,
                           const char *raw)
{
    otlp_open_attribute(message, field, name);
    otlp_string(message, ANY_STRING, "stringValue", raw);
    otlp_close_attribute(message);
}

void otlp_int_attribute(struct otlp_message *message, unsigned field, const char *name,
                        int64_t value)
{
    otlp_open_attribute(message, field, name);
    otlp_int64(message, ANY_INT, "intValue", value);
    otlp_close_attribute(message);
}

void otlp_unsigned_attribute(struct otlp_message *message, unsigned field, const char *name,
                             uint64_t value)
{
    if (value <= INT64_MAX) {
        otlp_int_attribute(message, field, name, (int64_t)value);
        return;
    }
    g_autofree char *text = g_strdup_printf("%" PRIu64, value);
    otlp_string_attribute(message, field, name, text);
}
