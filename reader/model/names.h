/* The names that a program gives to its own events, counters, heaps and kinds of task. */
#pragma once

#include "ringbuf/format/user_events.h"

/* A .trace stores these numbers: only ever append. */
enum name_category {
    CATEGORY_PROGRAM,
    CATEGORY_COLLECTOR, /* a phase or a counter of the language's garbage collector */
    CATEGORY_COUNT
};

struct field {
    const char *name;
    enum field_type type;
};

/* Shared by every process that registered the same. A name with fields is also a payload's type.
 * Its strings are the traced program's raw bytes. */
struct name {
    uint32_t id;
    const char *text;
    enum name_category category;
    uint32_t field_count; /* at most MAX_FIELDS */
    struct field *fields;
};

struct trace;

/* The id of the equal entry, which is added if there is none. Strings and fields are copied. */
uint32_t trace_intern_name(struct trace *trace, const struct name *name);

const char *name_category_name(enum name_category category);
