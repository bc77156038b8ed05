#include "reader/model/payload.h"

#include <string.h>

struct payload *payload_new(uint32_t type, const void *bytes, size_t size)
{
    struct payload *payload = g_malloc(sizeof *payload + size + 1);
    *payload = (struct payload){.type = type, .size = (uint32_t)size};
    if (size)
        memcpy(payload->bytes, bytes, size);
    payload->bytes[size] = '\0';
    return payload;
}

struct payload *payload_copy(const struct payload *payload)
{
    return payload ? g_memdup2(payload, sizeof *payload + payload->size + 1) : NULL;
}

const char *payload_text(const struct payload *payload)
{
    return payload && payload->type == NO_ID && payload->size ? (const char *)payload->bytes : NULL;
}

const struct span_context *payload_context(const struct payload *payload)
{
    return payload && payload->size == sizeof(struct span_context)
               ? (const struct span_context *)payload->bytes
               : NULL;
}

int64_t payload_inherited_value(const struct payload *payload, int64_t otherwise)
{
    int64_t value = otherwise;
    if (payload && payload->size == sizeof value)
        memcpy(&value, payload->bytes, sizeof value);
    return value;
}

struct field_walk fields_of(const struct trace *trace, const struct payload *payload)
{
    if (!payload_has_fields(payload))
        return (struct field_walk){0};
    const struct name *type = trace_name(trace, payload->type);
    return (struct field_walk){type->fields, type->field_count, payload->bytes, payload->size};
}

static const uint8_t *take(struct field_walk *walk, size_t size)
{
    if (size > walk->bytes_left)
        return NULL;
    walk->at += size;
    walk->bytes_left -= size;
    return walk->at - size;
}

static bool take_copy(struct field_walk *walk, void *value, size_t size)
{
    const uint8_t *bytes = take(walk, size);
    if (bytes)
        memcpy(value, bytes, size);
    return bytes != NULL;
}

static bool take_value(struct field_walk *walk, struct field_value *value)
{
    if (value->type == FIELD_STRING) {
        value->size = strlen((const char *)walk->at);
        value->string = (const char *)take(walk, value->size + 1);
        return value->string != NULL;
    }
    if (value->type == FIELD_BYTES) {
        uint16_t size;
        if (!take_copy(walk, &size, sizeof size))
            return false;
        value->size = size;
        value->bytes = take(walk, size);
        return value->bytes != NULL;
    }
    return take_copy(walk, &value->natural, sizeof value->natural);
}

bool next_field(struct field_walk *walk, struct field_value *value)
{
    if (!walk->fields_left)
        return false;
    *value = (struct field_value){.name = walk->next->name, .type = walk->next->type};
    walk->next++;
    walk->fields_left--;
    return take_value(walk, value);
}

bool span_context_has_parent(const struct span_context *context)
{
    static const uint8_t none[sizeof context->parent_id];
    return memcmp(context->parent_id, none, sizeof none) != 0;
}
