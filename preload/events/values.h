/* Turns the values that a program passes into a payload, with no buffer in between. */
#pragma once

#include "preload/events/names.h"

struct measured_values {
    struct registered_name *type;
    const struct libtrace_value *values;
    uint16_t lengths[MAX_FIELDS]; /* of strings and bytes */
    size_t size;
};

/* Returns 0, -EINVAL or -EMSGSIZE. */
int values_measure(struct measured_values *measured, libtrace_event type,
                   const struct libtrace_value *values, size_t count);

/* Writes `measured->size` bytes, even if a string has changed since. */
void values_put(uint8_t *at, const struct measured_values *measured);
