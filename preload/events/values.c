#include "preload/events/values.h"

/* Anything past the limit is given as one more than the limit. */
static uint16_t length_of(const struct libtrace_value *value)
{
    size_t most = value->size <= LIBTRACE_MAX_PAYLOAD ? value->size : LIBTRACE_MAX_PAYLOAD + 1;
    if (value->type == LIBTRACE_STRING)
        return value->as.pointer ? (uint16_t)strnlen(value->as.pointer, most) : 0;
    return value->type == LIBTRACE_BYTES && value->as.pointer ? (uint16_t)most : 0;
}

int values_measure(struct measured_values *measured, libtrace_event type,
                   const struct libtrace_value *values, size_t count)
{
    static const uint8_t fixed_sizes[FIELD_TYPE_COUNT] = {
        [FIELD_INT] = 8,    [FIELD_UINT] = 8,  [FIELD_DOUBLE] = 8,
        [FIELD_STRING] = 1, [FIELD_BYTES] = 2,
    };
    measured->type = name_of(type);
    measured->values = values;
    measured->size = 0;
    if (!measured->type || count != measured->type->field_count || (count && !values))
        return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (values[i].type != measured->type->field_types[i])
            return -EINVAL;
        measured->lengths[i] = length_of(&values[i]);
        measured->size += fixed_sizes[values[i].type] + measured->lengths[i];
    }
    return measured->size > LIBTRACE_MAX_PAYLOAD ? -EMSGSIZE : 0;
}

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
    return size ? mempcpy(at, bytes, size) : at;
}

void values_put(uint8_t *at, const struct measured_values *measured)
{
    for (size_t i = 0; i < measured->type->field_count; i++) {
        const struct libtrace_value *value = &measured->values[i];
        uint16_t length = measured->lengths[i];
        if (measured->type->field_types[i] == FIELD_STRING)
            at = put(put(at, value->as.pointer, length), "", 1);
        else if (measured->type->field_types[i] == FIELD_BYTES)
            at = put(put(at, &length, sizeof length), value->as.pointer, length);
        else
            at = put(at, &value->as.natural, sizeof value->as.natural);
    }
}
