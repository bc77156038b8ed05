/* What one of a program's own events carries beyond its words: typed fields, a text, a trace
 * context, a reading of the program's clock.
 *
 * Payloads are in no table, since there is no end to them. One belongs to the source that delivered
 * it, and lasts until that is read again: a consumer copies what it wants to keep. */
#pragma once

#include "reader/base/text.h"
#include "reader/model/event.h"
#include "reader/model/trace.h"

enum { MAX_PAYLOAD_BYTES = 64 << 10 };

struct payload {
    uint32_t type; /* the name that describes its fields, or NO_ID */
    uint32_t size; /* at most MAX_PAYLOAD_BYTES */
    bool has_clock;
    uint64_t clock_ns; /* by a clock of the program's own */
    uint8_t bytes[];   /* a NUL follows them */
};

/* Each result is freed with g_free(). The copy of NULL is NULL. */
struct payload *payload_new(uint32_t type, const void *bytes, size_t size);
struct payload *payload_copy(const struct payload *payload);

/* Each takes NULL, and gives NULL for a payload that does not hold what is asked for. */
const char *payload_text(const struct payload *payload);
const struct span_context *payload_context(const struct payload *payload);

/* A forked child's first addition to a counter has the value that the child began with. For any
 * other addition, this gives `otherwise`. */
int64_t payload_inherited_value(const struct payload *payload, int64_t otherwise);

static inline bool payload_has_fields(const struct payload *payload)
{
    return payload && payload->type != NO_ID;
}

struct field_value {
    const char *name;
    enum field_type type;
    union {
        int64_t integer;
        uint64_t natural; /* FIELD_UINT */
        double real;
        const char *string;
        const uint8_t *bytes;
    };
    size_t size; /* of a string or of bytes */
};

struct field_walk {
    const struct field *next;
    uint32_t fields_left;
    const uint8_t *at;
    size_t bytes_left;
};

/* `payload` may be NULL, or have no fields. The walk ends early at a value that is not all there.
 *
 *     struct field_walk walk = fields_of(trace, event->payload);
 *     for (struct field_value value; next_field(&walk, &value);)
 */
struct field_walk fields_of(const struct trace *trace, const struct payload *payload);
bool next_field(struct field_walk *walk, struct field_value *value);

/* Whether the span has a parent, in this process or another. */
bool span_context_has_parent(const struct span_context *context);
